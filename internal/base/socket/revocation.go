package socket

import (
	"bytes"
	"crypto/x509"
	"encoding/asn1"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"
)

// Revocation says how clients' certificates are checked against revocation lists. Without paths, they are not.
type Revocation struct {
	// Paths are files, and directories of them.
	Paths []string
	// PeerOnly leaves the intermediates unchecked. BestEffort lets a certificate pass whose issuer has no current list.
	PeerOnly, BestEffort bool
}

// listName fits a list in a directory, where OpenSSL names them HASH.r0. Certificates may lie beside them.
var listName = regexp.MustCompile(`(?i)^[^.].*\.(r\d+|crl|crl\.pem|crl\.der)$|^crl\.(pem|der)$`)

var (
	deltaListID  = asn1.ObjectIdentifier{2, 5, 29, 27}
	listsScopeID = asn1.ObjectIdentifier{2, 5, 29, 28}
)

// A revocationList is for any goroutine.
type revocationList struct {
	*x509.RevocationList
	revoked map[string]bool
	// signers remembers for each public key whether it has signed the list, which may be long.
	signers sync.Map
}

func (r Revocation) files() (files []string, err error) {
	for _, path := range r.Paths {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			files = append(files, path)
			continue
		}
		entries, err := os.ReadDir(path)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if listName.MatchString(entry.Name()) {
				files = append(files, filepath.Join(path, entry.Name()))
			}
		}
	}
	return files, nil
}

func (r Revocation) read() (lists []*revocationList, err error) {
	files, err := r.files()
	if err != nil {
		return nil, err
	} else if len(files) == 0 && len(r.Paths) > 0 {
		return nil, fmt.Errorf("%s has no revocation list; their names end in .crl, .crl.pem or .r0", r.Paths[0])
	}
	for _, path := range files {
		text, err := readPEM(path)
		if err != nil {
			return nil, err
		}
		var encoded [][]byte
		for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "X509 CRL" {
				encoded = append(encoded, block.Bytes)
			}
		}
		if len(encoded) < bytes.Count(text, []byte("-----BEGIN X509 CRL")) {
			return nil, fmt.Errorf("%s is cut short or damaged", path)
		} else if len(encoded) == 0 {
			encoded = append(encoded, text)
		}
		for _, data := range encoded {
			parsed, err := x509.ParseRevocationList(data)
			if err != nil {
				return nil, fmt.Errorf("cannot read the revocation list in %s, which must be of version 2, as PEM or DER: %w", path, err)
			}
			list := &revocationList{RevocationList: parsed, revoked: map[string]bool{}}
			for _, entry := range parsed.RevokedCertificateEntries {
				list.revoked[entry.SerialNumber.String()] = true
			}
			lists = append(lists, list)
		}
	}
	return lists, nil
}

// check takes a chain that starts with the client's certificate. Its last is trusted as it is.
func (r Revocation) check(chain []*x509.Certificate, lists []*revocationList) error {
	if len(r.Paths) == 0 {
		return nil
	}
	for i := 0; i+1 < len(chain) && (i == 0 || !r.PeerOnly); i++ {
		certificate, issuer, covered := chain[i], chain[i+1], false
		for _, list := range lists {
			if !list.isFrom(issuer) {
				continue
			}
			if list.revoked[certificate.SerialNumber.String()] {
				return fmt.Errorf("the certificate of %s has been revoked", certificate.Subject)
			}
			covered = covered || list.covers(certificate)
		}
		if !covered && !r.BestEffort {
			return fmt.Errorf("there is no current revocation list of %s", issuer.Subject)
		}
	}
	return nil
}

func (l *revocationList) isFrom(issuer *x509.Certificate) bool {
	if !bytes.Equal(l.RawIssuer, issuer.RawSubject) {
		return false
	}
	signed, known := l.signers.Load(string(issuer.RawSubjectPublicKeyInfo))
	if !known {
		signed = l.CheckSignatureFrom(issuer) == nil
		l.signers.Store(string(issuer.RawSubjectPublicKeyInfo), signed)
	}
	return signed == true
}

// covers reports whether the list would name the certificate if that were revoked. One that has expired
// would not, nor one that has only changes, nor one for another of the issuer's distribution points.
func (l *revocationList) covers(certificate *x509.Certificate) bool {
	for _, extension := range l.Extensions {
		namesPoint := func(point string) bool { return bytes.Contains(extension.Value, []byte(point)) }
		if extension.Id.Equal(deltaListID) || extension.Id.Equal(listsScopeID) && namesPoint("://") && !slices.ContainsFunc(certificate.CRLDistributionPoints, namesPoint) {
			return false
		}
	}
	return l.NextUpdate.IsZero() || time.Now().Before(l.NextUpdate)
}
