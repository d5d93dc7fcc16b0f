package load

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"time"
)

// googleAPIHost is under googleapis.com, the only domain to which pushsieve sends an access token. It is never resolved.
const googleAPIHost = "bench.googleapis.com"

// ServeTLS moves the receiver's URLs to a TLS server that speaks HTTP/2, and returns its certificate in PEM.
// With isGoogleAPI the URLs have the host googleAPIHost, and the client must use proxyURL, which is this server.
func (r *Receiver) ServeTLS(isGoogleAPI bool) (certificate, proxyURL string) {
	r.tlsServer = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		head := bytes.NewBufferString("POST " + request.URL.Path + " HTTP/2\r\n")
		_ = request.Header.Write(head)
		body, _ := io.ReadAll(request.Body) // a truncated body fails the check
		r.recordDelivery(&messageReader{head: head.Bytes(), body: body}, []byte(r.expect.Proof))
		w.WriteHeader(http.StatusNoContent)
	}))
	r.tlsServer.EnableHTTP2 = true
	if isGoogleAPI {
		r.tlsServer.Listener, proxyURL = tunnelListener{r.tlsServer.Listener}, "http://"+r.tlsServer.Listener.Addr().String()
		r.tlsServer.TLS = &tls.Config{Certificates: []tls.Certificate{newCertificate(googleAPIHost)}}
	}
	r.tlsServer.StartTLS()
	if r.baseURL = r.tlsServer.URL; isGoogleAPI {
		r.baseURL = "https://" + googleAPIHost
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.tlsServer.Certificate().Raw})), proxyURL
}

// tunnelListener accepts the CONNECT request that starts each connection, and is itself the other end of the tunnel.
type tunnelListener struct{ net.Listener }

func (l tunnelListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil && newMessageReader(conn).read() == nil {
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n") // a failure shows in the TLS handshake
	}
	return conn, err
}

// newCertificate returns a self-signed certificate. None of its calls can fail with these arguments.
func newCertificate(host string) tls.Certificate {
	publicKey, privateKey, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{DNSNames: []string{host}, NotAfter: time.Now().Add(time.Hour)}
	der, _ := x509.CreateCertificate(rand.Reader, template, template, publicKey, privateKey)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: privateKey}
}
