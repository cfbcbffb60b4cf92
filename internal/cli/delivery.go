package cli

import (
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/warrenmq/warren/internal/cli/client"
	"github.com/warrenmq/warren/internal/storage/message"
)

// printer picks how 'warren consume' writes a message to out.
func (f *consumeFlags) printer(out io.Writer) func(io.Writer, *client.Event) error {
	if f.asJSON {
		return printDeliveryJSON
	}
	file, isFile := out.(*os.File)
	escape, end := isFile && term.IsTerminal(int(file.Fd())), "\n"
	if f.raw {
		end = ""
	}
	return func(out io.Writer, delivery *client.Event) error {
		body := delivery.Body
		if escape {
			body = []byte(printable(string(body)))
		}
		if _, err := out.Write(body); err != nil {
			return err
		}
		_, err := io.WriteString(out, end)
		return err
	}
}

// deliveryDocument has the field names of a message in RabbitMQ's HTTP API.
type deliveryDocument struct {
	Exchange    string             `json:"exchange"`
	RoutingKey  string             `json:"routing_key"`
	Redelivered bool               `json:"redelivered"`
	Properties  propertiesDocument `json:"properties"`
	Payload     string             `json:"payload"`
	// PayloadEncoding is "string", or "base64" for a body that is not UTF-8.
	PayloadEncoding string `json:"payload_encoding"`
}

type propertiesDocument struct {
	ContentType     string         `json:"content_type,omitempty"`
	ContentEncoding string         `json:"content_encoding,omitempty"`
	Headers         map[string]any `json:"headers,omitempty"`
	DeliveryMode    uint8          `json:"delivery_mode,omitempty"`
	Priority        uint8          `json:"priority,omitempty"`
	CorrelationID   string         `json:"correlation_id,omitempty"`
	ReplyTo         string         `json:"reply_to,omitempty"`
	Expiration      string         `json:"expiration,omitempty"`
	MessageID       string         `json:"message_id,omitempty"`
	Timestamp       uint64         `json:"timestamp,omitempty"`
	Type            string         `json:"type,omitempty"`
	UserID          string         `json:"user_id,omitempty"`
	AppID           string         `json:"app_id,omitempty"`
	ClusterID       string         `json:"cluster_id,omitempty"`
}

func printDeliveryJSON(out io.Writer, delivery *client.Event) error {
	var p message.Properties
	if err := p.Parse(delivery.Properties); err != nil {
		return fmt.Errorf("a message stays in the queue because its properties are malformed: %w", err)
	}
	document := deliveryDocument{
		Exchange: string(delivery.Exchange), RoutingKey: string(delivery.RoutingKey), Redelivered: delivery.Redelivered,
		Payload: string(delivery.Body), PayloadEncoding: "string",
		Properties: propertiesDocument{
			ContentType: string(p.ContentType), ContentEncoding: string(p.ContentEncoding), Headers: p.Headers.Map(),
			DeliveryMode: p.DeliveryMode, Priority: p.Priority, CorrelationID: string(p.CorrelationID),
			ReplyTo: string(p.ReplyTo), Expiration: string(p.Expiration), MessageID: string(p.MessageID),
			Timestamp: p.Timestamp, Type: string(p.Type), UserID: string(p.UserID), AppID: string(p.AppID),
			ClusterID: string(p.ClusterID),
		},
	}
	if !utf8.Valid(delivery.Body) {
		document.Payload, document.PayloadEncoding = base64.StdEncoding.EncodeToString(delivery.Body), "base64"
	}
	line, err := formatJSON(document, "")
	if err != nil {
		return err
	}
	_, err = io.WriteString(out, line)
	return err
}
