package definitions

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/auth"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

func (p *plan) limit(user, vhost string, fields schema.Fields) error {
	commands, err := LimitCommands(user, vhost, fields)
	for _, command := range commands {
		if p.limits = append(p.limits, command); command.SetLimit.Limit == catalog.MaxQueues {
			p.try(catalog.Command{SetLimit: &catalog.SetLimit{Vhost: vhost, Limit: catalog.MaxQueues}})
		}
	}
	return err
}

func (p *plan) vhost(d *schema.Vhost) error {
	p.subject = fmt.Sprintf("vhost '%s'", d.Name)
	record, err := ReadVhost(d)
	if record == nil {
		return err
	}
	if old := p.trial.Vhost(d.Name); old == nil {
		p.count(false)
	} else {
		record.Protected = record.Protected || old.Protected
		p.count(true, append(limitChanges(p.oldLimits[d.Name], d.Limits), change("description", old.Description, record.Description), change("tags", old.Tags, record.Tags),
			change("default queue type", old.DefaultQueueType, record.DefaultQueueType), change("protection", old.Protected, record.Protected))...)
	}
	p.try(p.trial.Conditional(catalog.Command{PutVhost: record}))
	return cmp.Or(p.limit("", d.Name, d.Limits), err)
}

func (p *plan) user(d *schema.User) error {
	p.subject = fmt.Sprintf("user '%s'", d.Name)
	old := p.trial.User(d.Name)
	// A new hash of the same password would end the user's logins.
	if old != nil && d.Password != "" && d.Hash == "" && (old.Password.Algorithm == p.Hashing || d.Password == auth.Guest) && old.Password.Matches(d.Password) {
		stored := User(old)
		d.Password, d.Hash, d.Algorithm = "", stored.Hash, stored.Algorithm
	}
	user, err := ReadUser(d, p.Hashing)
	switch {
	case err != nil:
		return err
	case old == nil:
		p.count(false)
	case old.Is(catalog.Protected) && !p.AtStart && !old.Equal(user):
		p.leavesToStart = true
		return passedOver("it has the tag protected, and is kept; only --definitions can change it")
	default:
		p.count(true, append(limitChanges(old.Limits, d.Limits), secretChange("the password", old.SamePassword(user)), change("tags", old.Tags, user.Tags))...)
	}
	p.try(catalog.Command{PutUser: user})
	return p.limit(d.Name, "", d.Limits)
}

func (p *plan) permit(command catalog.Command) error {
	if p.try(command) != catalog.Done {
		return errors.New("neither the file nor the cluster has that user")
	}
	return nil
}

func (p *plan) permission(d *schema.Permission) error {
	vhost, vhostErr := p.enter("permission of user", d.User, &d.Vhost)
	now, err := ReadPermission(d)
	if err := cmp.Or(vhostErr, err); err != nil {
		return err
	} else if old := vhost.Permission(d.User); old == nil {
		p.count(false)
	} else {
		p.count(true, change("configure", old.Configure.String(), *d.Configure), change("write", old.Write.String(), *d.Write), change("read", old.Read.String(), *d.Read))
	}
	return p.permit(catalog.Command{Permit: now})
}

func (p *plan) topicPermission(d *schema.TopicPermission) error {
	vhost, vhostErr := p.enter("topic permission of user", d.User, &d.Vhost)
	now, err := ReadTopicPermission(d)
	if err := cmp.Or(vhostErr, err); err != nil {
		return err
	} else if old := vhost.Topics(d.User)[now.Exchange]; old == nil {
		p.count(false)
	} else {
		p.count(true, change("write on '"+now.Exchange+"'", old.Write, now.Write), change("read on '"+now.Exchange+"'", old.Read, now.Read))
	}
	return p.permit(catalog.Command{PermitTopic: now})
}
