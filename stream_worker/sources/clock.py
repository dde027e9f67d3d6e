"""Maps a source's timestamps, which jump and restart, to the record's clock, which does neither."""

from dataclasses import dataclass

JITTER_S = 0.1  # timestamps this close to the count of samples are taken to agree with it
SLACK_S = 30.0  # how far a live source may run ahead of the wall clock


@dataclass
class Clock:
    now_s: float = 0.0  # the end of the audio so far
    shift_s: float | None = None  # record time minus media time

    def place(self, media_s: float | None, *, back_s: float = 0.0, ahead_s: float, else_skip_s: float = 0.0) -> float:
        """Where a frame belongs in the record.

        A timestamp from `back_s` before now to `ahead_s` after it is believed: it is a repeat or a gap. Any other is
        on a new clock, such as a spliced advert's, and goes on `else_skip_s` after now.
        """
        if media_s is None:
            return self.now_s + else_skip_s
        if self.shift_s is not None:
            jump = media_s + self.shift_s - self.now_s
            if abs(jump) <= JITTER_S:
                return self.now_s
            if -back_s <= jump <= ahead_s:
                return self.now_s + jump
        self.shift_s = self.now_s + else_skip_s - media_s
        return self.now_s + else_skip_s
