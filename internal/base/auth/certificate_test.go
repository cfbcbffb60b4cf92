package auth

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"testing"
)

func encode(t *testing.T, value any) []byte {
	t.Helper()
	encoded, err := asn1.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func certificateOf(t *testing.T, subject []pkix.AttributeTypeAndValue, extensions ...pkix.Extension) *x509.Certificate {
	t.Helper()
	var sequence pkix.RDNSequence
	for _, attribute := range subject {
		sequence = append(sequence, pkix.RelativeDistinguishedNameSET{attribute})
	}
	template := &x509.Certificate{RawSubject: encode(t, sequence), ExtraExtensions: extensions}
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	encoded, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	certificate, err := x509.ParseCertificate(encoded)
	if err != nil {
		t.Fatal(err)
	}
	return certificate
}

func attribute(last int, value any) pkix.AttributeTypeAndValue {
	return pkix.AttributeTypeAndValue{Type: asn1.ObjectIdentifier{2, 5, 4, last}, Value: value}
}

func TestACertificateNamesTheUserThatRabbitMQWould(t *testing.T) {
	type subject = []pkix.AttributeTypeAndValue
	for _, test := range []struct {
		from    string
		subject subject
		want    string
	}{
		{"common_name", subject{attribute(3, "Users"), attribute(10, "corp"), attribute(3, "admin")}, "Users,admin"},
		{"common_name", subject{attribute(3, "Müller, A")}, "Müller, A"},
		{"common_name", subject{attribute(10, "corp")}, ""},
		{"distinguished_name", subject{attribute(10, "Müller"), attribute(3, "a~\n")}, `CN=a\7E\0A,O=M\C3\BCller`},
		{"distinguished_name", subject{attribute(10, asn1.RawValue{Tag: asn1.TagT61String, Bytes: []byte("\xfc")})}, `O=\C3\BC`},
		{"distinguished_name", subject{attribute(10, asn1.RawValue{Tag: asn1.TagBMPString, Bytes: []byte("\x00\xfc")})}, `O=\C3\BC`},
		{"distinguished_name", subject{attribute(9, "Way 1"), attribute(17, "123"), attribute(46, "q"), attribute(97, "VAT1")}, "2.5.4.97=VAT1,2.5.4.46=q,2.5.4.17=123,2.5.4.9=Way 1"},
		{"distinguished_name", subject{attribute(3, `#a#=+"<;>\ `), attribute(11, " b")}, `OU=\ b,CN=\#a#=\+\"\<\;\>\\\ `},
	} {
		if got, err := (CertificateLogin{From: test.from}).User(certificateOf(t, test.subject)); got != test.want || (err != nil) != (got == "") {
			t.Errorf("got %q (%v), want %q", got, err, test.want)
		}
	}
}

func TestAlternativeNamesCountWithinTheirType(t *testing.T) {
	tagged := func(tag int, contents []byte) asn1.RawValue {
		return asn1.RawValue{Class: asn1.ClassContextSpecific, Tag: tag, IsCompound: tag == 0, Bytes: contents}
	}
	other := func(value any) asn1.RawValue {
		return tagged(0, append(encode(t, asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 311, 20, 2, 3}), encode(t, tagged(0, encode(t, value)))...))
	}
	certificate := certificateOf(t, []pkix.AttributeTypeAndValue{attribute(3, "ada")}, pkix.Extension{Id: alternativeNameID, Value: encode(t, []asn1.RawValue{
		tagged(2, []byte("a.example")), other(7), tagged(6, []byte("SPIFFE://example/ada")), other("zoë@corp"), tagged(2, []byte("b.example")), tagged(7, []byte{192, 0, 2, 1}),
	})})
	for _, test := range []struct {
		kind  string
		index int
		want  string
	}{
		{"dns", 1, "b.example"}, {"dns", 2, ""}, {"email", 0, ""}, {"uri", 0, "SPIFFE://example/ada"}, {"ip", 0, "192.0.2.1"},
		{"other_name", 0, ""}, {"other_name", 1, "zoë@corp"},
	} {
		if got, err := (CertificateLogin{"subject_alternative_name", test.kind, test.index}).User(certificate); got != test.want || (err != nil) != (got == "") {
			t.Errorf("%+v: got %q (%v)", test, got, err)
		}
	}
}
