module Tables

# Names that packages add methods to while they load. Nothing here reads a table.
istable(_) = false
function columnaccess end
function columnnames end
function columns end
function getcolumn end
function schema end

end
