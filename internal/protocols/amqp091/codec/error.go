package codec

import (
	"fmt"
	"strings"

	"github.com/warrenmq/warren/internal/base/field"
)

// Code is a reply code.
type Code uint16

// The reply codes of AMQP 0-9-1.
const (
	Success            Code = 200
	NoRoute            Code = 312
	ConnectionForced   Code = 320
	AccessRefused      Code = 403
	NotFound           Code = 404
	ResourceLocked     Code = 405
	PreconditionFailed Code = 406
	FrameError         Code = 501
	SyntaxError        Code = 502
	CommandInvalid     Code = 503
	ChannelError       Code = 504
	UnexpectedFrame    Code = 505
	ResourceError      Code = 506
	NotAllowed         Code = 530
	NotImplemented     Code = 540
	InternalError      Code = 541
)

var codeNames = map[Code]string{
	Success: "REPLY_SUCCESS", NoRoute: "NO_ROUTE", ConnectionForced: "CONNECTION_FORCED",
	AccessRefused: "ACCESS_REFUSED", NotFound: "NOT_FOUND", ResourceLocked: "RESOURCE_LOCKED",
	PreconditionFailed: "PRECONDITION_FAILED", FrameError: "FRAME_ERROR", SyntaxError: "SYNTAX_ERROR",
	CommandInvalid: "COMMAND_INVALID", ChannelError: "CHANNEL_ERROR", UnexpectedFrame: "UNEXPECTED_FRAME",
	ResourceError: "RESOURCE_ERROR", NotAllowed: "NOT_ALLOWED", NotImplemented: "NOT_IMPLEMENTED",
	InternalError: "INTERNAL_ERROR",
}

func (c Code) String() string {
	if name, ok := codeNames[c]; ok {
		return name
	}
	return fmt.Sprintf("CODE_%d", uint16(c))
}

// ClosesConnection tells a connection error from a channel error.
func (c Code) ClosesConnection() bool {
	return c == ConnectionForced || c >= FrameError
}

// Error is a refusal that a peer is told about.
type Error struct {
	Code   Code
	Reason string
}

// Errorf makes an Error with a formatted reason.
func Errorf(code Code, format string, values ...any) *Error {
	return &Error{Code: code, Reason: fmt.Sprintf(format, values...)}
}

func (e *Error) Error() string { return e.Code.String() + " - " + e.Reason }

// ReplyText is the error as valid UTF-8 that fits a short string.
func (e *Error) ReplyText() string {
	text := strings.ToValidUTF8(e.Error(), "?")
	if len(text) > field.MaxShortString {
		text = strings.ToValidUTF8(text[:field.MaxShortString-3], "") + "..."
	}
	return text
}
