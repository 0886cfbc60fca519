module Tables

# Names that packages add methods to while they load. Nothing here reads a table.
istable(_) = false
function columnaccess end
function columns end
function schema end

end
