"Hugging Face datasets at memory speed, with the same batches as `hfbridge` gives PyTorch."
module HuggingFaceDatasets

using Dates
using PythonCall
using Random: Xoshiro
using Serialization: Serialization, AbstractSerializer, deserialize, serialize
import Distributed

export Dataset, DatasetDict, IterableDataset, IterableDatasetDict, Features, ClassLabel, Loader
export load_dataset, load_from_disk, concatenate_datasets, interleave_datasets, datasets
export with_format, set_format!, reset_format!, with_jltransform, set_jltransform!
export with_padding, with_images, py2jl, jl2py, numpy2jl, jl2numpy

@static if VERSION >= v"1.11"
    eval(Expr(:public, :Column, :Value, :features, :class_names, :int2str, :str2int, :class_counts,
        :from_csv, :from_json, :from_parquet, :state_dict, :load_state_dict!, :set_epoch!, :stats,
        :to_image, :with_python, :RowError, :PythonError))
end

include("../julia/errors.jl")
include("../julia/door.jl")
include("../julia/modules.jl")
include("../julia/narrow.jl")
include("../julia/dates.jl")
include("../julia/arrays.jl")

include("../julia/readers/reader.jl")
include("../julia/readers/fixed.jl")
include("../julia/readers/nullable.jl")
include("../julia/readers/bounds.jl")
include("../julia/readers/text.jl")
include("../julia/readers/lists.jl")
include("../julia/readers/structs.jl")
include("../julia/readers/padded.jl")
include("../julia/readers/decoded.jl")
include("../julia/plan.jl")

include("../julia/wrapper.jl")
include("../julia/features.jl")
include("../julia/convert.jl")
include("../julia/forwarding.jl")
include("../julia/formats.jl")
include("../julia/observation.jl")
include("../julia/dataset.jl")
include("../julia/column.jl")
include("../julia/stream.jl")
include("../julia/splits.jl")
include("../julia/columns_in.jl")
include("../julia/loading.jl")
include("../julia/labels.jl")
include("../julia/map.jl")
include("../julia/pictures.jl")
include("../julia/serialization.jl")
include("../julia/shipping.jl")
include("../julia/host.jl")

include("../julia/loader/job.jl")
include("../julia/loader/threads.jl")
include("../julia/loader/workers.jl")
include("../julia/loader/loader.jl")
include("../julia/loader/pass.jl")

include("../julia/precompile.jl")

function __init__()
    claim_python_thread()
    prepare_modules()
end

end
