# Between `Dates` types and the counts that Arrow and numpy store.

const PERIODS = Dict("W" => Week, "D" => Day, "h" => Hour, "m" => Minute, "s" => Second,
    "ms" => Millisecond, "us" => Microsecond, "ns" => Nanosecond)

const UNIX_DAY, UNIX_TIME = Date(1970), DateTime(1970)

"`meaning` is \"date\", \"timestamp\", \"time\" or \"duration\"."
function from_counts(counts::Array{<:Integer}, meaning::String, ::Type{P}) where {P<:Period}
    meaning == "duration" && return map(P, counts)
    meaning == "time" && return map(n -> Time(Nanosecond(P(n))), counts)
    meaning == "date" && return map(n -> UNIX_DAY + floor(P(n), Day), counts)
    if P <: Union{Microsecond,Nanosecond} && any(n -> floor(P(n), Millisecond) != P(n), counts)
        @warn "A timestamp is finer than a DateTime, and is rounded down to milliseconds. " *
              "Cast its column to Value(\"int64\") to read every digit." maxlog = 1
    end
    return map(n -> UNIX_TIME + floor(P(n), Millisecond), counts)
end

const Dated = Union{Date,DateTime,Time,Dates.FixedPeriod}

to_count(x::Date) = Dates.value(x - UNIX_DAY)
to_count(x::DateTime) = Dates.value(x - UNIX_TIME)
to_count(x::Union{Time,Second,Millisecond,Microsecond,Nanosecond}) = Dates.value(x)
to_count(x::Union{Week,Day,Hour,Minute}) = Dates.value(Second(x))

"The numpy dtype of what `to_count` gives."
count_dtype(::Type{Date}) = "datetime64[D]"
count_dtype(::Type{DateTime}) = "datetime64[ms]"
count_dtype(::Type{Time}) = "timedelta64[ns]"
count_dtype(::Type{<:Union{Week,Day,Hour,Minute}}) = "timedelta64[s]"
count_dtype(P::Type{<:Period}) = "timedelta64[$(findfirst(==(P), PERIODS))]"
