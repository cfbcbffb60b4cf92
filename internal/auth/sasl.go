package auth

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"slices"
	"strings"

	"github.com/warrenmq/warren/internal/amqp"
)

// External is the mechanism that takes the user from the client's certificate.
const External = "EXTERNAL"

// Credentials reads the user and the password from a SASL response.
func Credentials(mechanism, response string) (user, password string, err error) {
	switch mechanism {
	case "PLAIN":
		if parts := strings.SplitN(response, "\x00", 3); len(parts) == 3 {
			return parts[1], parts[2], nil
		}
	case "AMQPLAIN":
		login, hasLogin := amqp.Table(response).Get("LOGIN")
		secret, hasSecret := amqp.Table(response).Get("PASSWORD")
		if hasLogin && hasSecret {
			return string(login.Data), string(secret.Data), nil
		}
	case "ANONYMOUS":
		return Guest, Guest, nil
	}
	return "", "", fmt.Errorf("malformed response for authentication mechanism %s", mechanism)
}

// CertificateLogin says which part of a certificate names its user, in the words of rabbitmq.conf.
type CertificateLogin struct {
	From, NameType string
	NameIndex      int
}

// User returns the name that a verified certificate gives.
func (l CertificateLogin) User(certificate *x509.Certificate) (string, error) {
	var names []string
	switch index := l.NameIndex; l.From {
	case "common_name":
		names = []string{certificate.Subject.CommonName}
	case "subject_alternative_name":
		names = map[string][]string{
			"dns": certificate.DNSNames, "email": certificate.EmailAddresses, "uri": texts(certificate.URIs), "ip": texts(certificate.IPAddresses),
		}[l.NameType]
		names = names[min(index, len(names)):]
	default:
		names = []string{DistinguishedName(certificate.RawSubject)}
	}
	if len(names) == 0 || names[0] == "" {
		return "", fmt.Errorf("the client's certificate has no such %s", l.From)
	}
	return names[0], nil
}

func texts[T fmt.Stringer](values []T) (texts []string) {
	for _, value := range values {
		texts = append(texts, value.String())
	}
	return texts
}

// attributeNames are those that RabbitMQ spells and pkix gives as numbers, or spells otherwise.
var attributeNames = map[string]string{
	"1.2.840.113549.1.9.1": "EMAILADDRESS", "0.9.2342.19200300.100.1.25": "DC", "0.9.2342.19200300.100.1.1": "UID",
	"2.5.4.4": "SN", "2.5.4.42": "GIVENNAME", "2.5.4.43": "INITIALS", "2.5.4.44": "GENERATIONQUALIFIER",
	"2.5.4.12": "TITLE", "2.5.4.46": "DNQUALIFIER", "2.5.4.65": "PSEUDONYM",
}

// DistinguishedName writes an encoded name as RFC 4514 does, in the certificate's own order, which pkix.Name forgets.
func DistinguishedName(encoded []byte) string {
	var sequence pkix.RDNSequence
	_, _ = asn1.Unmarshal(encoded, &sequence) // what cannot be read names nobody
	var parts []string
	for _, set := range slices.Backward(sequence) {
		var attributes []string
		for _, attribute := range set {
			text := pkix.RDNSequence{{attribute}}.String()
			if name, known := attributeNames[attribute.Type.String()]; known {
				attribute.Type = asn1.ObjectIdentifier{2, 5, 4, 3}
				text = name + strings.TrimPrefix(pkix.RDNSequence{{attribute}}.String(), "CN")
			}
			attributes = append(attributes, text)
		}
		parts = append(parts, strings.Join(attributes, "+"))
	}
	return strings.Join(parts, ",")
}
