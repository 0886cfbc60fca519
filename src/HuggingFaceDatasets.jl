"Hugging Face datasets at memory speed, with the same batches as `hfbridge` gives PyTorch."
module HuggingFaceDatasets

using Dates
using PythonCall
using Random: Xoshiro
using Serialization: Serialization, AbstractSerializer, Serializer, deserialize, serialize
import Distributed, Random, Sockets

export Dataset, DatasetDict, IterableDataset, IterableDatasetDict, Features, ClassLabel, Loader
export load_dataset, load_from_disk, concatenate_datasets, interleave_datasets, datasets
export with_format, set_format!, reset_format!, with_jltransform, set_jltransform!
export with_padding, with_images, py2jl, jl2py, numpy2jl, jl2numpy

@static if VERSION >= v"1.11"
    eval(Expr(:public, :Column, :Value, :features, :class_names, :int2str, :str2int, :class_counts,
        :from_csv, :from_json, :from_parquet, :state_dict, :load_state_dict!, :set_epoch!, :stats,
        :to_image, :with_image_transforms, :with_matrix, :matrix_statistics, :pack, :mix,
        :Vision, :Audio, :with_audio_transforms, :with_windows, :use_cache, :with_python,
        :doctor, :install_kernels, :deserialize_v1, :RowError, :PythonError))
end

# In the order in which their types are needed.
for (folder, files) in (
    "." => "errors",
    "python" => "internals alive helpers python_thread modules narrow dates arrays",
    "readers" => "buffers draws reader fixed nullable bounds text lists structs padded images matrix windows from_python named plan observation batches",
    "api" => "wrapper features forwarding formats dataset column stream splits loading labels named_row map rows row_streams tables images operations vision audio show setup",
    "python" => "convert to_arrow host",
    "loader" => "job threads batch_type loader pass devices",
    "transport" => "internals serialization saving shipping mailboxes workers version_1",
    "." => "precompile")
    foreach(file -> include(joinpath("..", "julia", folder, "$file.jl")), split(files))
end

function __init__()
    claim_python_thread()
    PROCESS[] = hash(getpid(), time_ns())
    prepare_modules()
end

end
