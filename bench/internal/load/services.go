package load

import (
	"encoding/json/v2"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"github.com/pushsieve/pushsieve/bench/internal/workload"
)

// AccessToken is the token that Services issues.
const AccessToken = "bench"

// Services mocks the HTTP services that pushsieve calls besides its targets: an OAuth2 token endpoint, the metadata
// server, Pub/Sub's schema service, Cloud Storage, an OTLP collector, and a target at /unavailable that returns 503.
type Services struct {
	*httptest.Server
	lastBodies sync.Map // of []byte, by path
}

// NewServices starts the server on loopback. Its schema is that of the family.
func NewServices(family workload.Family) *Services {
	s := new(Services)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a truncated body fails the caller's check
		s.lastBodies.Store(r.URL.Path, body)
		w.Header().Set("Content-Type", "application/json")
		switch path := r.URL.Path; {
		case strings.HasSuffix(path, "/token"):
			_, _ = io.WriteString(w, `{"access_token":"`+AccessToken+`","token_type":"Bearer","expires_in":3600}`)
		case strings.HasPrefix(path, "/v1/"+workload.SchemaName):
			_ = json.MarshalWrite(w, map[string]string{"type": "AVRO", "definition": family.FormatAvroSchema()})
		case path == "/unavailable":
			w.WriteHeader(http.StatusServiceUnavailable)
		case r.Method == http.MethodGet:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	return s
}

// GetLastBody returns the body of the last request for path, or nil if there was none.
func (s *Services) GetLastBody(path string) []byte {
	stored, _ := s.lastBodies.Load(path)
	body, _ := stored.([]byte)
	return body
}
