"""Where a record comes from: media files, live streams and timed transcripts."""
