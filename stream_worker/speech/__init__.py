"""Audio in, steps out: voice detection, Whisper, sentences, speakers and mel patterns."""
