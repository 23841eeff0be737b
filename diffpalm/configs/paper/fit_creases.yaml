# Diff-Palm §3.1 as written: every labelled line counts. The authors' release drops outliers, as our default does.
outlier_fence: null
