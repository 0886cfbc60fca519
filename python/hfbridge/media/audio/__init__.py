"""Audio through soundfile, which needs neither torch nor FFmpeg."""
