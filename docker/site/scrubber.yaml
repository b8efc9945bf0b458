# Settings of the HySDS job at your site. This folder is copied into the image, so keep secrets out of it.
# A job's parameters go before these settings, and these before the worker's celeryconfig.py.
# Only a job's own parameter auto_purge makes it delete.

# The certificate that GRQ's and Mozart's are signed with. Put the file beside this one.
# grq-ca: cluster-ca.pem

# An S3 other than Amazon's.
# s3-endpoint: https://minio.example.org:9000

# Datasets that no job may delete. A job's exclude parameter adds to them.
# exclude:
#   - "datasets/reference/**"

# The default caps of a job.
# max-delete: 5000
# max-delete-bytes: 20TB
