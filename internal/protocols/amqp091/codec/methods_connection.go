package codec

import "github.com/warrenmq/warren/internal/base/field"

// The methods of the classes connection, channel and access.
type (
	ConnectionStart struct {
		VersionMajor, VersionMinor uint8
		ServerProperties           field.Table
		Mechanisms, Locales        string `wire:"long"`
	}
	ConnectionStartOk struct {
		ClientProperties field.Table
		Mechanism        string
		Response         string `wire:"long"`
		Locale           string
	}
	ConnectionTune struct {
		ChannelMax uint16
		FrameMax   uint32
		Heartbeat  uint16
	}
	ConnectionTuneOk ConnectionTune
	ConnectionOpen   struct {
		VirtualHost string
		_           string
		_           uint8
	}
	ConnectionOpenOk struct{ _ string }
	ConnectionClose  struct {
		Code  Code
		Text  string `wire:"bytes"`
		Cause MethodID
	}
	ConnectionCloseOk      struct{}
	ConnectionBlocked      struct{ Reason string }
	ConnectionUnblocked    struct{}
	ConnectionUpdateSecret struct {
		Secret string `wire:"long"`
		Reason string
	}
	ChannelOpen   struct{ _ string }
	ChannelOpenOk struct {
		_ string `wire:"long"`
	}
	ChannelFlow    struct{ Active bool }
	ChannelFlowOk  struct{ Active bool }
	ChannelClose   ConnectionClose
	ChannelCloseOk struct{}
	AccessRequest  struct {
		Realm string
		_     uint8
	}
	AccessRequestOk struct{ Ticket uint16 }
)

func (*ConnectionStart) ID() MethodID        { return 10<<16 | 10 }
func (*ConnectionStartOk) ID() MethodID      { return ConnectionStartOkID }
func (*ConnectionTune) ID() MethodID         { return 10<<16 | 30 }
func (*ConnectionTuneOk) ID() MethodID       { return ConnectionTuneOkID }
func (*ConnectionOpen) ID() MethodID         { return ConnectionOpenID }
func (*ConnectionOpenOk) ID() MethodID       { return 10<<16 | 41 }
func (*ConnectionClose) ID() MethodID        { return ConnectionCloseID }
func (*ConnectionCloseOk) ID() MethodID      { return ConnectionCloseOkID }
func (*ConnectionBlocked) ID() MethodID      { return 10<<16 | 60 }
func (*ConnectionUnblocked) ID() MethodID    { return 10<<16 | 61 }
func (*ConnectionUpdateSecret) ID() MethodID { return ConnectionUpdateSecretID }
func (*ChannelOpen) ID() MethodID            { return ChannelOpenID }
func (*ChannelOpenOk) ID() MethodID          { return 20<<16 | 11 }
func (*ChannelFlow) ID() MethodID            { return 20<<16 | 20 }
func (*ChannelFlowOk) ID() MethodID          { return 20<<16 | 21 }
func (*ChannelClose) ID() MethodID           { return ChannelCloseID }
func (*ChannelCloseOk) ID() MethodID         { return ChannelCloseOkID }
func (*AccessRequest) ID() MethodID          { return 30<<16 | 10 }
func (*AccessRequestOk) ID() MethodID        { return 30<<16 | 11 }
