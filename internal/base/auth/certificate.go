package auth

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"net"
	"slices"
	"strings"
)

var (
	commonNameID      = asn1.ObjectIdentifier{2, 5, 4, 3}
	alternativeNameID = asn1.ObjectIdentifier{2, 5, 29, 17}
)

// CertificateLogin says which part of a certificate names its user, in the words of rabbitmq.conf.
type CertificateLogin struct {
	From, NameType string
	NameIndex      int
}

// User returns the name that a verified certificate gives. It is spelled as RabbitMQ spells it, so that imported users fit.
func (l CertificateLogin) User(certificate *x509.Certificate) (string, error) {
	var name string
	switch l.From {
	case "common_name":
		name = commonNames(certificate)
	case "subject_alternative_name":
		if names := alternativeNames(certificate, l.NameType); l.NameIndex < len(names) {
			name = names[l.NameIndex]
		}
	default:
		name = DistinguishedName(certificate.RawSubject)
	}
	if name == "" {
		return "", fmt.Errorf("the client's certificate has no such %s", l.From)
	}
	return name, nil
}

// commonNames joins them all: CN=Users,CN=admin must not pass for admin.
func commonNames(certificate *x509.Certificate) string {
	var names []string
	for _, attribute := range certificate.Subject.Names {
		if attribute.Type.Equal(commonNameID) {
			names = append(names, fmt.Sprint(attribute.Value))
		}
	}
	return strings.Join(names, ",")
}

// nameTags are those of RFC 5280's GeneralName.
var nameTags = map[string]int{"other_name": 0, "email": 1, "dns": 2, "uri": 6, "ip": 7}

// alternativeNames reads the extension itself, since x509 skips other names and respells URIs.
// A name that is not text is empty, and keeps its place.
func alternativeNames(certificate *x509.Certificate, kind string) (names []string) {
	var all []asn1.RawValue
	for _, extension := range certificate.Extensions {
		if extension.Id.Equal(alternativeNameID) {
			_, _ = asn1.Unmarshal(extension.Value, &all) // what cannot be read names nobody
		}
	}
	for _, name := range all {
		if name.Class != asn1.ClassContextSpecific || name.Tag != nameTags[kind] {
			continue
		}
		switch kind {
		case "ip":
			names = append(names, net.IP(name.Bytes).String())
		case "other_name":
			var other struct {
				Type  asn1.ObjectIdentifier
				Value string `asn1:"explicit,tag:0"`
			}
			_, _ = asn1.UnmarshalWithParams(name.FullBytes, &other, "tag:0") // as above
			names = append(names, other.Value)
		default:
			names = append(names, string(name.Bytes))
		}
	}
	return names
}

// attributeNames are those that RabbitMQ spells. It gives the others as numbers.
var attributeNames = map[string]string{
	"2.5.4.3": "CN", "2.5.4.4": "SN", "2.5.4.5": "SERIALNUMBER", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.10": "O", "2.5.4.11": "OU",
	"2.5.4.12": "TITLE", "2.5.4.42": "GIVENNAME", "2.5.4.43": "INITIALS", "2.5.4.44": "GENERATIONQUALIFIER", "2.5.4.65": "PSEUDONYM",
	"1.2.840.113549.1.9.1": "EMAILADDRESS", "0.9.2342.19200300.100.1.25": "DC", "0.9.2342.19200300.100.1.1": "UID",
}

// DistinguishedName writes an encoded name as RFC 4514 does, in the certificate's own order, which pkix.Name forgets.
func DistinguishedName(encoded []byte) string {
	var sequence pkix.RDNSequence
	_, _ = asn1.Unmarshal(encoded, &sequence) // what cannot be read names nobody
	var parts []string
	for _, set := range slices.Backward(sequence) {
		var attributes []string
		for _, attribute := range set {
			name, known := attributeNames[attribute.Type.String()]
			if !known {
				name = attribute.Type.String()
			}
			attributes = append(attributes, name+"="+escapeValue(fmt.Sprint(attribute.Value)))
		}
		parts = append(parts, strings.Join(attributes, "+"))
	}
	return strings.Join(parts, ",")
}

// escapeValue writes control characters, the tilde and each byte beyond ASCII in hex, as RabbitMQ does.
func escapeValue(value string) string {
	var text strings.Builder
	for i, b := range []byte(value) {
		switch {
		case b < ' ' || b >= '~':
			fmt.Fprintf(&text, `\%02X`, b)
		case strings.IndexByte(`"+,;<>\`, b) >= 0, b == '#' && i == 0, b == ' ' && (i == 0 || i == len(value)-1):
			text.Write([]byte{'\\', b})
		default:
			text.WriteByte(b)
		}
	}
	return text.String()
}
