// Package reason says why a message, or one copy of it, was not delivered.
package reason

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/pushsieve/pushsieve/message"
)

// Code classifies a failure. It is the prefix of a parked record's reason, so the values never change.
type Code string

// Unavailable is the only transient code. Every other failure would recur on each attempt.
const (
	Unavailable Code = "unavailable"

	// Detected before dispatch.
	SchemaViolation Code = "schema"
	UnknownTopic    Code = "unknown-topic"
	DecodeError     Code = "decode-error"
	EvaluationError Code = "evaluation-error"
	ActionError     Code = "action-error"
	HopLimit        Code = "hop-limit"
	TargetGone      Code = "target-gone"
	BadRecord       Code = "bad-record"

	// Detected while sending.
	TemplateError Code = "template-error"
	FormatError   Code = "format-error"
	OverLimit     Code = "over-limit"
	Refused       Code = "refused"
)

// Failure is a code and its detail. It never contains a URL, a secret, a value from the message or a response body.
type Failure struct {
	Code   Code
	Detail string
	// Status is the HTTP status with which a target rejected the request, or 0.
	Status int
	// IsPaused says that nothing was sent, because the target had asked for a pause with Retry-After.
	IsPaused bool
	// Stack is the stack trace of a recovered panic, for the log.
	Stack string
}

// New returns a failure whose detail is err's text. If err wraps a *message.DecodeError, the code is
// DecodeError, or Unavailable for a transient one, whichever step read the payload.
func New(code Code, err error) *Failure {
	if message.IsTransient(err) {
		code = Unavailable
	} else if _, ok := errors.AsType[*message.DecodeError](err); ok {
		code = DecodeError
	}
	return &Failure{Code: code, Detail: err.Error()}
}

// NewTransient returns an Unavailable failure.
func NewTransient(format string, arguments ...any) *Failure {
	return &Failure{Code: Unavailable, Detail: fmt.Sprintf(format, arguments...)}
}

// NewNotSent returns the transient failure of a send that did not start because ctx had ended.
func NewNotSent(ctx context.Context) *Failure {
	return NewTransient("not sent: %v", context.Cause(ctx))
}

// FromPanic converts the result of recover. The failure is transient, so that a corrected release can still deliver the message.
func FromPanic(value any) *Failure {
	// Only the runtime's own panics are certain not to quote the message.
	description := fmt.Sprintf("a value of type %T", value)
	if err, isError := value.(error); isError {
		if runtimeErr, isRuntime := errors.AsType[runtime.Error](err); isRuntime {
			description = runtimeErr.Error()
		}
	}
	return &Failure{Code: Unavailable, Detail: "internal error: panic with " + description, Stack: string(debug.Stack())}
}

// IsTransient reports whether a later attempt may succeed.
func (f *Failure) IsTransient() bool { return f.Code == Unavailable }

func (f *Failure) String() string { return string(f.Code) + ": " + f.Detail }
