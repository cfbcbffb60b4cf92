package codec

import "github.com/warrenmq/warren/internal/base/field"

// ConnectionStart is connection.start.
type ConnectionStart struct {
	VersionMajor     uint8
	VersionMinor     uint8
	ServerProperties field.Table
	Mechanisms       string
	Locales          string
}

func (*ConnectionStart) ID() MethodID { return ConnectionStartID }
func (m *ConnectionStart) fields(c *codec) {
	c.octet(&m.VersionMajor)
	c.octet(&m.VersionMinor)
	c.table(&m.ServerProperties)
	c.longString(&m.Mechanisms)
	c.longString(&m.Locales)
}

// ConnectionStartOk is connection.start-ok.
type ConnectionStartOk struct {
	ClientProperties field.Table
	Mechanism        string
	Response         string
	Locale           string
}

func (*ConnectionStartOk) ID() MethodID { return ConnectionStartOkID }
func (m *ConnectionStartOk) fields(c *codec) {
	c.table(&m.ClientProperties)
	c.shortString(&m.Mechanism)
	c.longString(&m.Response)
	c.shortString(&m.Locale)
}

// ConnectionTune is connection.tune.
type ConnectionTune struct {
	ChannelMax uint16
	FrameMax   uint32
	Heartbeat  uint16
}

func (*ConnectionTune) ID() MethodID { return ConnectionTuneID }
func (m *ConnectionTune) fields(c *codec) {
	c.short(&m.ChannelMax)
	c.long(&m.FrameMax)
	c.short(&m.Heartbeat)
}

// ConnectionTuneOk is connection.tune-ok.
type ConnectionTuneOk struct {
	ChannelMax uint16
	FrameMax   uint32
	Heartbeat  uint16
}

func (*ConnectionTuneOk) ID() MethodID { return ConnectionTuneOkID }
func (m *ConnectionTuneOk) fields(c *codec) {
	c.short(&m.ChannelMax)
	c.long(&m.FrameMax)
	c.short(&m.Heartbeat)
}

// ConnectionOpen is connection.open.
type ConnectionOpen struct {
	VirtualHost string
}

func (*ConnectionOpen) ID() MethodID { return ConnectionOpenID }
func (m *ConnectionOpen) fields(c *codec) {
	c.shortString(&m.VirtualHost)
	c.shortString(new(string))
	c.octet(new(uint8))
}

// ConnectionOpenOk is connection.open-ok.
type ConnectionOpenOk struct{}

func (*ConnectionOpenOk) ID() MethodID    { return ConnectionOpenOkID }
func (*ConnectionOpenOk) fields(c *codec) { c.shortString(new(string)) }

// ConnectionClose is connection.close.
type ConnectionClose struct {
	Code  Code
	Text  string
	Cause MethodID
}

func (*ConnectionClose) ID() MethodID { return ConnectionCloseID }
func (m *ConnectionClose) fields(c *codec) {
	c.code(&m.Code)
	c.key(&m.Text)
	c.methodID(&m.Cause)
}

// ConnectionCloseOk is connection.close-ok.
type ConnectionCloseOk struct{}

func (*ConnectionCloseOk) ID() MethodID  { return ConnectionCloseOkID }
func (*ConnectionCloseOk) fields(*codec) {}

// ConnectionBlocked is connection.blocked.
type ConnectionBlocked struct {
	Reason string
}

func (*ConnectionBlocked) ID() MethodID      { return ConnectionBlockedID }
func (m *ConnectionBlocked) fields(c *codec) { c.shortString(&m.Reason) }

// ConnectionUnblocked is connection.unblocked.
type ConnectionUnblocked struct{}

func (*ConnectionUnblocked) ID() MethodID  { return ConnectionUnblockedID }
func (*ConnectionUnblocked) fields(*codec) {}

// ConnectionUpdateSecret is connection.update-secret.
type ConnectionUpdateSecret struct {
	Secret string
	Reason string
}

func (*ConnectionUpdateSecret) ID() MethodID { return ConnectionUpdateSecretID }
func (m *ConnectionUpdateSecret) fields(c *codec) {
	c.longString(&m.Secret)
	c.shortString(&m.Reason)
}

// ChannelOpen is channel.open.
type ChannelOpen struct{}

func (*ChannelOpen) ID() MethodID    { return ChannelOpenID }
func (*ChannelOpen) fields(c *codec) { c.shortString(new(string)) }

// ChannelOpenOk is channel.open-ok.
type ChannelOpenOk struct{}

func (*ChannelOpenOk) ID() MethodID    { return ChannelOpenOkID }
func (*ChannelOpenOk) fields(c *codec) { c.longString(new(string)) }

// ChannelFlow is channel.flow.
type ChannelFlow struct {
	Active bool
}

func (*ChannelFlow) ID() MethodID      { return ChannelFlowID }
func (m *ChannelFlow) fields(c *codec) { c.bits(&m.Active) }

// ChannelFlowOk is channel.flow-ok.
type ChannelFlowOk struct {
	Active bool
}

func (*ChannelFlowOk) ID() MethodID      { return ChannelFlowOkID }
func (m *ChannelFlowOk) fields(c *codec) { c.bits(&m.Active) }

// ChannelClose is channel.close.
type ChannelClose struct {
	Code  Code
	Text  string
	Cause MethodID
}

func (*ChannelClose) ID() MethodID { return ChannelCloseID }
func (m *ChannelClose) fields(c *codec) {
	c.code(&m.Code)
	c.key(&m.Text)
	c.methodID(&m.Cause)
}

// ChannelCloseOk is channel.close-ok.
type ChannelCloseOk struct{}

func (*ChannelCloseOk) ID() MethodID  { return ChannelCloseOkID }
func (*ChannelCloseOk) fields(*codec) {}

// AccessRequest is access.request.
type AccessRequest struct {
	Realm string
}

func (*AccessRequest) ID() MethodID { return AccessRequestID }
func (m *AccessRequest) fields(c *codec) {
	c.shortString(&m.Realm)
	c.octet(new(uint8))
}

// AccessRequestOk is access.request-ok.
type AccessRequestOk struct {
	Ticket uint16
}

func (*AccessRequestOk) ID() MethodID      { return AccessRequestOkID }
func (m *AccessRequestOk) fields(c *codec) { c.short(&m.Ticket) }
