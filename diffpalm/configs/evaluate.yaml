defaults:
  - shared/data
  - shared/device
  - _self_
  - dataset: null

recogniser: bundled     # bundled, an output folder of train_recog, a weights file, registered, compcode, ordinal or bocv; [a,b] compares several
data: null              # test palms: a folder, a list file, or several as [a,b], each scored alone
out: null               # output folder; null derives a name under runs/ from the settings

matcher: cosine         # cosine of the recogniser's embeddings, as in the papers; or registered, as verify uses
shortlist: 100000       # matcher=registered registers this many likeliest pairs (3 a genuine pair if that is more); null takes all

embeddings: null        # in place of a recogniser: an .npz of "embeddings", with "labels" or with "paths" inside data=
scores: null            # or an .npz of an N×N "scores" matrix, labelled the same way, or of "genuine" and "impostor"

pairs: null             # score only the pairs in a pairs.txt (its images in data=) or an insightface .bin, in folds; or [a,b]
protocol: all           # all pairs; cross_session for those from two sessions; or identification, to search the first session with the rest
gallery: null           # enrol these images, such as another light's, and take data= as the probes; named as data= is
disturb: false          # shift, turn, scale, blur and relight each image first, as a test of robustness
allow_seen: false       # score palms even if the recogniser, or its generator, was trained on them
save_scores: false      # also write every pair's score, as PyEER and bob read them
resamples: 200          # bootstrap draws of identities for the 95% intervals; 0 skips them
seed: 0                 # fixes those draws
