module HuggingFaceDatasets
using PythonCall
end
