"""The causal front end: samples in, utterances and blocks of speech frames out."""
