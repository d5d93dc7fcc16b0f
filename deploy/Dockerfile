# Build from the repository's root: docker build -f deploy/Dockerfile .
# It is not at the root because a Dockerfile there overrides `gcloud run deploy --function`.
ARG GO_IMAGE=docker.io/library/golang:1.27

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
# The build context has no .git, so --version says only what it is told here.
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w ${VERSION:+-X main.version=$VERSION}" -o /pushsieve ./cmd/pushsieve

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /pushsieve /pushsieve
USER 65532:65532
ENV PORT=8080
EXPOSE 8080
ENTRYPOINT ["/pushsieve"]
CMD ["serve"]
