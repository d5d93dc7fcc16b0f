package gcp

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"cloud.google.com/go/auth"
	"google.golang.org/api/option"

	"github.com/pushsieve/pushsieve/internal/lazyregexp"
)

const (
	scopePrefix = "https://www.googleapis.com/auth/"
	// idTokenLifetime is fixed by the IAM Credentials API.
	idTokenLifetime = time.Hour
)

// impersonator gets tokens for a service account from the IAM Credentials API, with the default credentials.
type impersonator struct {
	account string
	client  *Client
}

// activeImpersonator is process-wide, like the default credentials that it replaces.
var activeImpersonator atomic.Pointer[impersonator]

var accountPattern = lazyregexp.New(`^[\w.+-]+@[\w.-]+\.gserviceaccount\.com$`)

// Impersonate makes every client and token cache that is created later get its tokens as the service account.
// An empty account restores the default credentials. IAM_CREDENTIALS_EMULATOR_HOST names a fake of the API.
func Impersonate(account string) error {
	activeImpersonator.Store(nil)
	if account == "" {
		return nil
	}
	if !accountPattern.Get().MatchString(account) {
		return fmt.Errorf("%q is not a service account's email, such as NAME@PROJECT.iam.gserviceaccount.com", account)
	}
	client := newClient("https://iamcredentials.googleapis.com", "cloud-platform", os.Getenv("IAM_CREDENTIALS_EMULATOR_HOST"))
	activeImpersonator.Store(&impersonator{account, client})
	return nil
}

// ListClientOptions returns the options for Pub/Sub's gRPC client.
func ListClientOptions() []option.ClientOption {
	options := []option.ClientOption{option.WithTelemetryDisabled()}
	if activeImpersonator.Load() == nil || os.Getenv("PUBSUB_EMULATOR_HOST") != "" { // the emulator takes no credentials
		return options
	}
	tokens := NewAccessTokenCache("pubsub")
	provider := tokenFunc(func(ctx context.Context) (*auth.Token, error) {
		value, err := tokens.Token(ctx)
		return &auth.Token{Value: value, Type: "Bearer", Expiry: time.Now().Add(expiryMargin)}, err
	})
	return append(options, option.WithAuthCredentials(auth.NewCredentials(&auth.CredentialsOptions{TokenProvider: provider})))
}

type tokenFunc func(context.Context) (*auth.Token, error)

func (f tokenFunc) Token(ctx context.Context) (*auth.Token, error) { return f(ctx) }

func (i *impersonator) newAccessTokenCache(scope string) *TokenCache {
	type response struct {
		AccessToken string
		ExpireTime  time.Time
	}
	return NewTokenCacheFromProvider(tokenFunc(func(ctx context.Context) (*auth.Token, error) {
		issued, err := Post[response](ctx, i.client, i.getPath("generateAccessToken"), map[string][]string{"scope": {scopePrefix + scope}})
		return i.checkToken(auth.Token{Value: issued.AccessToken, Expiry: issued.ExpireTime}, err)
	}))
}

func (i *impersonator) newIDTokenCache(audience string) *TokenCache {
	type request struct {
		Audience     string `json:"audience"`
		IncludeEmail bool   `json:"includeEmail"`
	}
	return NewTokenCacheFromProvider(tokenFunc(func(ctx context.Context) (*auth.Token, error) {
		issued, err := Post[struct{ Token string }](ctx, i.client, i.getPath("generateIdToken"), request{audience, true})
		return i.checkToken(auth.Token{Value: issued.Token, Expiry: time.Now().Add(idTokenLifetime)}, err)
	}))
}

func (i *impersonator) getPath(method string) string {
	return "/v1/projects/-/serviceAccounts/" + i.account + ":" + method
}

// impersonationError contains no token and no audience, so it is not redacted.
type impersonationError struct{ error }

func (i *impersonator) checkToken(token auth.Token, err error) (*auth.Token, error) {
	switch status := Status(err); {
	case status != 0: // the API's message can quote the audience
		err = fmt.Errorf("the IAM Credentials API returned HTTP %d: enable it, and check your roles/iam.serviceAccountTokenCreator on the account", status)
	case err == nil && token.Value == "":
		err = errors.New("the IAM Credentials API returned no token")
	case err == nil:
		return &token, nil
	}
	return nil, impersonationError{fmt.Errorf("impersonating %s: %w", i.account, err)}
}
