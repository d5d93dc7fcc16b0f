package eval

import (
	"errors"
	"strings"

	"github.com/pushsieve/pushsieve/filter/internal/jsonpath"
	"github.com/pushsieve/pushsieve/filter/internal/value"
	"github.com/pushsieve/pushsieve/internal/jsonwalk"
	"github.com/pushsieve/pushsieve/message"
)

// payloadState is what an Evaluation knows about the payload. It is zero until the first read.
type payloadState struct {
	isRead  bool
	view    message.View
	err     error
	problem string // the text of err
	text    string // a copy of view.Bytes, made on first use
}

var (
	errTooDeep = errors.New("the payload's " + jsonwalk.ErrTooDeep.Error())
	noPaths    jsonpath.Paths
)

// ReadPayload decodes and parses the payload on first use. Only valid JSON has paths.
func (ev *Evaluation) ReadPayload() *jsonpath.Reader {
	if !ev.payload.isRead {
		ev.parsePayload()
	}
	return ev.scopes[0]
}

// HasReadPayload reports whether ReadPayload has been called.
func (ev *Evaluation) HasReadPayload() bool { return ev.payload.isRead }

// HasPayloadError reports whether ReadPayload failed, which makes every path an evaluation error.
func (ev *Evaluation) HasPayloadError() bool { return ev.payload.err != nil }

func (ev *Evaluation) parsePayload() {
	reader, p, paths := ev.getScopeReader(0), &ev.payload, ev.paths
	if paths == nil {
		paths = &noPaths
	}
	p.isRead = true
	if p.view, p.err = ev.Message.View(ev.ctx); p.err == nil && p.view.Kind == message.JSON {
		if err := reader.ReadView(p.view, paths); errors.Is(err, jsonwalk.ErrTooDeep) {
			p.err = errTooDeep
		} else if err != nil {
			p.err = p.view.WrapSyntaxError(err)
		}
	} else {
		reader.Reset(paths)
	}
	if p.err != nil {
		p.problem = p.err.Error()
	}
}

// getAbsentValue returns the value of a path that was not found. isRoot is true for a bare "data".
func (p *payloadState) getAbsentValue(isRoot bool) value.Value {
	switch {
	case p.view.Kind == message.Text && isRoot:
		return value.Text(p.getText())
	case p.view.Kind == message.Text:
		return value.Unknown(value.ReasonTextPayload)
	case p.view.Kind == message.Opaque:
		return value.Unknown(value.ReasonOpaquePayload)
	}
	return value.Value{}
}

func (p *payloadState) getText() string {
	if p.text == "" {
		p.text = strings.ToValidUTF8(string(p.view.Bytes), "\uFFFD")
	}
	return p.text
}

// evalPayload implements payload(): a JSON scalar's value, and the text of anything else.
func evalPayload(c *Call, ev *Evaluation) value.Value {
	root, p := ev.ReadPayload().Find(nil), &ev.payload
	var v value.Value
	switch {
	case p.err != nil:
		return value.Error(p.problem)
	case p.view.Kind == message.Opaque:
		v = p.getAbsentValue(true)
	case root == nil || root.Kind >= jsonwalk.Array:
		v = value.Text(p.getText())
	case root.Kind == jsonwalk.Null:
		v = value.Null()
	default:
		v = value.Value{Kind: kindOfJSON[root.Kind], Text: root.Text()}
	}
	if isInsideLoop := len(ev.scopes) > 1 && ev.scopes[1].IsActive(); isInsideLoop && !ev.chargeRereadBytes(len(v.Text)) {
		return readBudgetError
	}
	return ev.recordRead(c.Span, v)
}
