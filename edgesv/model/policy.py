"""All that the decisions leave to hand: durations, decibels, and the rates at which fitted levels are read.

No score is set here. Seconds are of detected speech, which is about three quarters of talk, unless they say otherwise.
"""

BLOCK_SECONDS = 0.2

# How much speech a decision needs.
LEAST_SECONDS = 0.4  # a single word. Less says more about the vowel than about the talker.
LEAST_PHRASE_SECONDS = 0.15  # a wake word is whole however short it is, and so is a missed command that is added
ENOUGH_SECONDS = 1.0  # below this, a miss is more likely for want of speech than because it was someone else
USUAL_SECONDS = 2.0  # a command, for which `Verifier.thresholds` speaks

# A stream.
WINDOW_SECONDS = (1.4, 2.8)  # the first shows a change of talker within two seconds, and the second is a command
KEPT_SECONDS = 8.4  # for looking back. Beyond it, errors hardly fall.
LOOK_SECONDS = 1.2  # before the first look, and between urgent questions, so that most commands cost only one
ROUTINE_SECONDS = 6.0  # between other questions: a takeover that the cheap stage misses lasts no longer
PATIENCE_SECONDS = 6.0  # a program that waits for an answer gets "reject" after this
AFTER_SECONDS = 0.8  # of others' speech, before a turn counts as over. Less may be a weak word.
HELD_SECONDS = 5.0  # the most that a Gate holds back while in doubt; with a short window, it fits what is kept
LEAD_SECONDS = 0.3  # of audio: speech starts a little before it is detected
TRY_SECONDS = 2.5  # a near miss and its repeat make one try. More such speech shares the rate.
MOST_TRIED_SECONDS = 30.0  # so that a television which resembles the owner cannot lock them out for good
TRY_HALF_LIFE_SECONDS = 15.0  # of anything else, silence too: a pause for breath is no fresh start

# Two talkers.
SECTION_SECONDS = 20.0  # searched at a time, which bounds memory
MOST_EVIDENCE_SECONDS = 20.0  # of a second talker: the checks are fitted on no more speech than this
LEAST_TURN_SECONDS = 0.55  # of either talker: less cannot be told from a weak word
TURN_GAP_SECONDS = 0.3  # of audio: a gap this long is as likely a place for a change as any longer one
WORD_GAP_SECONDS = 0.08  # of audio: a shorter gap may lie within a word
QUIETER_DECIBELS = 6.0  # a talker so far below is background, and does not refuse the recording
MARGIN_SECONDS = 0.2  # of audio around speech, because the detector misses the weak edges of words
PIECE_SECONDS = 6.4  # of audio: the most that the confirming network hears at once, which bounds a callback's delay

# When the audio, and not the talker, is the likely cause of a miss: against the enrollment, it has lost
DULLER_DECIBELS = 3.0  # of its spectrum's swing and motion, which one talker's words seldom move so far, or
NARROWER_DECIBELS = 17.0  # of its treble, which takes a telephone's band limit.

# Enrolling and learning.
RECURRING_SECONDS = 0.5  # no one can say so much twice with the same waveform
RECURRING_DECIBELS = 7.0  # by which what two stretches share must exceed what they do not
BRIEF_VOICE_DECIBELS = 4.8  # a second voice with a third of the first's speech or less is not the one that was meant
LEAST_LESSON_SECONDS = 0.8  # a voice is built from no less
ENROLLMENT_WEIGHT_SECONDS = 5.0  # the enrollment counts as so much learned speech, since that is of today's place

# Shares of strangers who would pass.
IDENTIFY_RATE = 0.25  # where a name only greets, and unlocks nothing
HOLD_RATE = 0.15  # an acceptance lasts while the short window passes at this
PLAIN_RATE = 0.75  # what fails even this is plainly someone else
ADDITION_RATE = 0.1  # a recording to add is asked about unless it passes at this
RESEMBLANCE_RATE = 0.01  # a new person who passes as an enrolled one is asked about
LESSON_RATE = 0.005  # an utterance teaches only if it passes at this,
REVIEW_RATES = (0.002, 0.02)  # and if its talker's median passes at the first for each utterance, up to the second

# Shares of lone talkers who are wronged.
CUT_RATE = 0.01  # of recordings
DOUBT_RATE = 0.05  # where there is other cause to look, or a cut only leads to a question
SUSPICION_RATE = 0.35  # for finding where a lost speaker stopped, and for asking the confirming network
ENROLLMENT_RATE = 0.02  # of enrollments, for being taken for sound that is not speech


def blocks_in(seconds: float) -> int:
    return round(seconds / BLOCK_SECONDS)
