"""
    with_audio_transforms(ds, column, recipe; output, store = true)

Run operations of [`Audio`](@ref) on a column's clips, with a draw for each row. If the recipe gives
them one length, a batch is `(samples, [channels,] N)` or `(frames, n_mels, N)` of `Float32`, and
otherwise a vector of arrays, which [`with_padding`](@ref) can join. `output` names the result, and
`store = false` decodes on every read. `nothing` removes a column's recipe. Splits also take a
dictionary with that of each.
"""
function with_audio_transforms(x::Wrapper, column::Name, recipe = (); kwargs...)
    return reshaped(x, "with_audio_transforms", (column, recipe), kwargs)
end

audio_operation(name::Symbol, args::Tuple, kwargs) = operation(AudioOperation, name, args, kwargs)

log_mel_settings(processor::Py) = with_arguments(() -> to_julia(bridge().audio.LogMel.from_processor(processor).__dict__, nothing))

"""
The operations for [`with_audio_transforms`](@ref).

```jldoctest
julia> using HuggingFaceDatasets.Audio: Pad

julia> Pad(30; truncate = true)
Pad(30, truncate = true)
```
"""
module Audio

using ..HuggingFaceDatasets: Py, audio_operation, log_mel_settings, with_audio_transforms

export with_audio_transforms, LogMel, Mono, Pad, RandomCrop, Resample

"""
    Mono()

Average the channels into one.
"""
Mono() = audio_operation(:Mono, (), (;))

"""
    Resample(sampling_rate)

Change the sampling rate. At the start of a recipe it runs once, and its result is stored.
"""
Resample(args...; kwargs...) = audio_operation(:Resample, args, kwargs)

"""
    RandomCrop(seconds; pad = true)

Take `seconds` from a random place. A shorter clip gets silence at its end, if `pad`.
"""
RandomCrop(args...; kwargs...) = audio_operation(:RandomCrop, args, kwargs)

"""
    Pad(seconds; value = 0, truncate = false)

Fill up to `seconds` with `value`. Longer clips are cut, with a warning unless `truncate`.
"""
Pad(args...; kwargs...) = audio_operation(:Pad, args, kwargs)

"""
    LogMel(; sampling_rate = 16000, n_fft = 400, hop_length = 160, n_mels = 80, f_max, seconds)
    LogMel(processor::Py)

A log-mel spectrogram of one channel, scaled as for Whisper, whose processor or feature extractor
may give the settings. A clip at another rate is resampled. With `seconds` it is padded or cut.
"""
LogMel(args...; kwargs...) = audio_operation(:LogMel, args, kwargs)
LogMel(processor::Py) = LogMel(; (Symbol(name) => value for (name, value) in log_mel_settings(processor))...)

end
