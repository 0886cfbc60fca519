# Messages between a loader and one of its workers.
#
# Each job in flight has a mailbox: a file in shared memory that both ends hold open, first for the
# request and then for the reply. A socket says when one is ready. Both are unlinked once the worker
# has them, so nothing is left behind however either process ends.
#
# The consumer's own task does all the waiting. Distributed's messages would pass through other
# tasks, and Ctrl-C in one of those breaks the connection or ends the process.

const File = Base.Filesystem.File

mutable struct Link
    const socket::Base.PipeEndpoint
    const mailboxes::Vector{File}
    const inbox::Vector{UInt8}
    sent::Int
    received::Int
end

function Link(socket::Base.PipeEndpoint, paths::Vector{String})
    flags = Base.Filesystem.JL_O_RDWR | Base.Filesystem.JL_O_CREAT
    return Link(socket, File[Base.Filesystem.open(path, flags, 0o600) for path in paths], UInt8[], 0, 0)
end

"One end of a link. `connect(socket, paths)` must make the other, with `Link(Sockets.connect(socket), paths)`."
function offer_link(connect, mailboxes::Int)
    return mktempdir(isdir("/dev/shm") ? "/dev/shm" : tempdir()) do folder
        socket, paths = joinpath(folder, "socket"), [joinpath(folder, string(i)) for i in 1:mailboxes]
        server = Sockets.listen(socket)
        try
            connect(socket, paths)
            Link(Sockets.accept(server), paths)
        finally
            close(server)
        end
    end
end

Base.close(link::Link) = foreach(close, [link.socket; link.mailboxes])

mailbox(link::Link, number::Int) = link.mailboxes[mod1(number, end)]

"Send what has been written to `io`. If shared memory has no room, it goes through the socket."
function send(link::Link, io::IOBuffer)
    size, file = position(io), mailbox(link, link.sent += 1)
    written = @ccall pwrite(fd(file)::RawFD, io.data::Ptr{UInt8}, size::Csize_t, 0::Int64)::Cssize_t
    written == size ? write(link.socket, size) : write(link.socket, -size, read(seekstart(io), size))
end

"The next message, which lasts until the one after it is received. `nothing` if the other end is gone."
function receive(link::Link)
    return disable_sigint() do
        eof(link.socket) && return nothing
        size, file = read(link.socket, Int), mailbox(link, link.received += 1)
        size < 0 && return read!(link.socket, resize!(link.inbox, -size))
        count = @ccall pread(fd(file)::RawFD, resize!(link.inbox, size)::Ptr{UInt8}, size::Csize_t, 0::Int64)::Cssize_t
        systemerror("reading a mailbox", count != size)
        link.inbox
    end
end
