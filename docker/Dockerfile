# The build context is the repository's root: docker build -f docker/Dockerfile .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
# Without it, Go takes the version from the repository's tag.
ARG version
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=$version" -o /scrubber ./cmd/scrubber

FROM alpine:3
# A worker runs the image under its own uid and passes no variables.
RUN adduser -D -u 1000 ops && chmod 755 /home/ops
ENV HOME=/home/ops
COPY --from=build /scrubber /usr/local/bin/scrubber
COPY docker/site /etc/scrubber
RUN chmod -R a+rX /etc/scrubber
USER 1000
WORKDIR /home/ops
# No ENTRYPOINT: the worker gives the whole command from job-spec.json.
CMD ["scrubber", "--help"]
