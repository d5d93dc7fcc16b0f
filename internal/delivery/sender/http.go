package sender

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/pushsieve/pushsieve/filter"
	"github.com/pushsieve/pushsieve/internal/delivery/outbound"
	"github.com/pushsieve/pushsieve/internal/delivery/reason"
	"github.com/pushsieve/pushsieve/internal/rules"
	"github.com/pushsieve/pushsieve/internal/rules/secret"
	"github.com/pushsieve/pushsieve/internal/socket"
)

// HTTPClient holds the connections and tokens that all URL targets share.
type HTTPClient struct {
	transport   *http.Transport
	tokenCaches tokenCaches
}

// NewHTTPClient returns a client that waits at most connectTimeout for a connection.
func NewHTTPClient(connectTimeout time.Duration) *HTTPClient {
	return &HTTPClient{
		transport: &http.Transport{
			Proxy:                  beginAttempt,
			DialContext:            (&socket.Dialer{Timeout: connectTimeout}).DialContext,
			TLSHandshakeTimeout:    connectTimeout,
			ForceAttemptHTTP2:      true,
			DisableCompression:     true,
			MaxResponseHeaderBytes: 64 << 10,
			// Cloud Run limits new connections, so keep one for every request that may be in flight.
			MaxIdleConnsPerHost: 1024,
			MaxIdleConns:        1024,
			IdleConnTimeout:     90 * time.Second,
			// A connection that died while the instance was idle would otherwise hang every request on it.
			HTTP2: &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 2 * time.Second},
		},
	}
}

// Close closes the idle connections.
func (c *HTTPClient) Close() { c.transport.CloseIdleConnections() }

type httpSender struct {
	client *HTTPClient
	// lastURL saves parsing a fixed URL for each request. It is nil until the first, so an idle target is small.
	lastURL atomic.Pointer[parsedURL]
	success *filter.Rule // may be nil
	credentials
}

// NewSender returns the sender for the requests of builder, whose address is a URL.
func (c *HTTPClient) NewSender(target *rules.Target, builder *outbound.Builder, secrets *secret.Resolver) (_ Sender, err error) {
	s := &httpSender{client: c, success: target.Success}
	s.credentials, err = c.resolveCredentials(target, builder, secrets)
	return s, err
}

// Send adds the signature and the token to out.Request. After a 401 it sends once more, with a new token.
func (s *httpSender) Send(ctx context.Context, out Outgoing) Response {
	request := out.Request
	if len(s.signingKeys) > 0 {
		s.signingKeys.sign(request.Header, out.IdempotencyKey, request.Body)
	}
	if s.tokens == nil {
		response, _ := s.sendRequest(ctx, request)
		return response
	}
	for isRenewed := false; ; isRenewed = true {
		token, err := s.tokens.Token(ctx)
		if err != nil {
			return newTransientResponse("no %s: %v", tokenDescriptions[s.authKind], err)
		}
		request.Header[s.tokenHeader] = []string{"Bearer " + token}
		response, status := s.sendRequest(ctx, request)
		// Google's metadata server would only repeat the same token.
		if status != http.StatusUnauthorized || isRenewed || s.authKind != rules.AuthOAuth2 || !s.tokens.Invalidate(token) {
			return response
		}
		request.Header = maps.Clone(request.Header) // the transport may still be reading the first
	}
}

type parsedURL struct {
	text   string
	parsed *url.URL
}

func (s *httpSender) parseURL(text string) *url.URL {
	last := s.lastURL.Load()
	if last == nil || last.text != text {
		last = &parsedURL{text: text}
		last.parsed, _ = url.Parse(text) // escaped values between the parts of a URL that the builder has parsed
		s.lastURL.Store(last)
	}
	return last.parsed
}

var tokenDescriptions = map[rules.AuthKind]string{rules.AuthOIDC: "ID token", rules.AuthAccessToken: "access token", rules.AuthOAuth2: "OAuth2 token"}

// maxDrainedBytes is how much of a response body is read so that its connection can be reused.
const maxDrainedBytes = 64 << 10

// sendRequest uses the transport without an http.Client, so no redirect is followed and no error contains the URL.
func (s *httpSender) sendRequest(ctx context.Context, built outbound.Request) (_ Response, status int) {
	start, address := time.Now(), s.parseURL(built.URL)
	request, upload := newUpload(ctx, &http.Request{Method: built.Method, URL: address, Header: built.Header}, built.Body)
	defer upload.close()
	response, err := s.client.transport.RoundTrip(request)
	if err != nil {
		return classifyNetworkError(ctx, err, start), 0
	}
	defer response.Body.Close()

	result, status := classifyStatus(response), response.StatusCode
	// A target may send 2xx first and read the body afterwards. Closing the response now would cancel the upload.
	if result.Failure == nil && !upload.waitUntilWritten(ctx) {
		return newTransientResponse("HTTP %d arrived, but the request body of %d bytes was not written whole", status, request.ContentLength), status
	}
	if result.Failure == nil && s.success != nil {
		return checkSuccess(ctx, s.success, response, start), status
	}
	if response.Body != http.NoBody {
		_, _ = io.CopyN(io.Discard, response.Body, maxDrainedBytes)
	}
	return result, status
}

func classifyStatus(response *http.Response) Response {
	status := response.StatusCode
	if status >= 200 && status < 300 {
		return Response{}
	}
	detail := strings.TrimSpace("HTTP " + strconv.Itoa(status) + " " + http.StatusText(status))
	if !isRetryable(status) {
		return Response{Failure: &reason.Failure{Code: reason.Refused, Detail: detail, Status: status}}
	}
	result := Response{Failure: &reason.Failure{Code: reason.Unavailable, Detail: detail, Status: status}}
	// With any other status, Retry-After is about one message and must not pause the target.
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		result.RetryAfter = parseRetryAfter(response.Header.Get("Retry-After"))
	}
	return result
}

func isRetryable(status int) bool {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound: // a grant or a deployment may be pending
		return true
	case http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests:
		return true
	}
	return status >= 500 || status < 200
}

func parseRetryAfter(value string) time.Duration {
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if retryAt, err := http.ParseTime(value); err == nil {
		return time.Until(retryAt)
	}
	return 0
}

// classifyNetworkError does not quote err, because the standard library's errors name the host.
func classifyNetworkError(ctx context.Context, err error, start time.Time) Response {
	_, isLookup := errors.AsType[*net.DNSError](err)
	_, isCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case ctx.Err() != nil:
		return describeInterruption(ctx, "request", start)
	case isLookup:
		return newTransientResponse("DNS lookup of the target's host failed")
	case isCertificate:
		return newTransientResponse("the target's TLS certificate is not trusted")
	case errors.Is(err, syscall.ECONNREFUSED):
		return newTransientResponse("connection refused")
	case errors.Is(err, errTooManyAttempts), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE),
		errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return newTransientResponse("connection closed before a response")
	}
	return newTransientResponse("connection failed")
}
