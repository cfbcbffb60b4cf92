package catalog

import (
	"errors"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/placement"
)

// Batch is the contents of one Raft entry.
//
// A batch with a Boot carries that boot's commands from number First on. They
// apply once and in order, however often and late the batch is proposed. A
// batch without one has commands that guard themselves.
type Batch struct {
	Node     ident.Node `json:"node"`
	Boot     ident.Boot `json:"boot,omitempty"`
	First    uint64     `json:"first,omitempty"`
	Commands []Command  `json:"commands"`
}

// Command has at most one field set. With none it changes nothing, and serves
// to catch up with the cluster.
type Command struct {
	// Since is the Protocol that brought the command, or a field that it sets. It is 0 for those of the first.
	// An older member could not read it, so its proposer holds it back until there is none.
	Since int `json:"-"`
	// If is set by Conditional, beside another field.
	If *Premise `json:"if,omitempty"`
	// Gradual is set by Gradually, beside PutPolicy or DeletePolicy.
	Gradual bool `json:"gradual,omitempty"`

	Join            *Member         `json:"join,omitempty"`
	Register        *Register       `json:"register,omitempty"`
	Verdict         *Verdict        `json:"verdict,omitempty"`
	DeclareExchange *Exchange       `json:"declare_exchange,omitempty"`
	DeleteExchange  *DeleteExchange `json:"delete_exchange,omitempty"`
	Bind            *Binding        `json:"bind,omitempty"`
	Unbind          *Binding        `json:"unbind,omitempty"`
	DeclareQueue    *DeclareQueue   `json:"declare_queue,omitempty"`
	DeleteQueue     *DeleteQueue    `json:"delete_queue,omitempty"`
	// Release deletes a connection's exclusive queues.
	Release *Connection `json:"release,omitempty"`
	// Reserve and Holding came with Protocol 2.
	Reserve *Reserve `json:"reserve,omitempty"`
	Holding *Holding `json:"holding,omitempty"`
	// Advertise sets the proposing node's Streams. It came with StreamProtocol.
	Advertise *StreamAddresses `json:"advertise,omitempty"`
	// Leave says that the proposing node is shutting down.
	Leave bool `json:"leave,omitempty"`

	PutUser      *User            `json:"put_user,omitempty"`
	DeleteUser   string           `json:"delete_user,omitempty"`
	PutVhost     *VhostRecord     `json:"put_vhost,omitempty"`
	DeleteVhost  string           `json:"delete_vhost,omitempty"`
	SetLimit     *SetLimit        `json:"set_limit,omitempty"`
	Permit       *Permission      `json:"permit,omitempty"`
	Revoke       *Access          `json:"revoke,omitempty"`
	PermitTopic  *TopicPermission `json:"permit_topic,omitempty"`
	RevokeTopics *RevokeTopics    `json:"revoke_topics,omitempty"`
	PutPolicy    *Policy          `json:"put_policy,omitempty"`
	DeletePolicy *PolicyName      `json:"delete_policy,omitempty"`
	Rematch      *Rematch         `json:"rematch,omitempty"`
	SetParameter *Parameter       `json:"set_parameter,omitempty"`
	Logout       *Logout          `json:"logout,omitempty"`

	Drain    *Drain    `json:"drain,omitempty"`
	Forget   *Forget   `json:"forget,omitempty"`
	SetMoves *SetMoves `json:"set_moves,omitempty"`

	// FinishMove comes from a queue's owner.
	FinishMove *Change `json:"finish_move,omitempty"`
	// Persist and Relax come from a queue's owner, and set and clear Persisted.
	Persist *Change `json:"secure,omitempty"`
	Relax   *Change `json:"relax,omitempty"`
	// SetInSync comes from a queue's owner, Assign and Appoint from the controller, and Promote from a user.
	SetInSync *Change  `json:"set_in_sync,omitempty"`
	Assign    *Change  `json:"assign,omitempty"`
	Appoint   *Change  `json:"appoint,omitempty"`
	Promote   *Change  `json:"promote,omitempty"`
	HandOver  *Claim   `json:"hand_over,omitempty"`
	Disown    *Claim   `json:"disown,omitempty"`
	Consumed  *Claim   `json:"consumed,omitempty"`
	Offer     *Offer   `json:"offer,omitempty"`
	SetGaps   *SetGaps `json:"set_gaps,omitempty"`
	Inherit   *Inherit `json:"inherit,omitempty"`
	Open      *Claim   `json:"open,omitempty"`
	// Attract is an Appoint from a queue's owner, for the copy on whose node its clients are.
	Attract *Change `json:"attract,omitempty"`
	// Switched comes from any node, and Cleared from a part's owner.
	Switched *Raise `json:"switched,omitempty"`
	Cleared  *Raise `json:"cleared,omitempty"`
	// AcceptLoss comes from a user, and has a queue's owner give up the messages that it waits for.
	AcceptLoss ident.Queue `json:"accept_loss,omitempty"`
	// Withdraw says that the proposing node's copy of a queue is damaged.
	Withdraw ident.Queue `json:"withdraw,omitempty"`
}

// Register begins a new boot of the proposing node, if Previous is still its current one.
type Register struct {
	Previous ident.Boot `json:"previous"`
	Token    uint64     `json:"token"`
	Address  string     `json:"address,omitempty"`
	DiskFull bool       `json:"disk_full,omitempty"`
	Protocol int        `json:"protocol"`
	Witness  bool       `json:"witness,omitempty"`
	Zone     string     `json:"zone,omitempty"`
	// Loaded is the last Raft entry that the node's disk had at its start, or 0 if the process has had a boot.
	Loaded Index `json:"loaded,omitempty"`
	// Doubtful lists, in order, the queues whose copies on the node may lack committed entries.
	Doubtful    []ident.Queue `json:"doubtful,omitempty"`
	AllDoubtful bool          `json:"all_doubtful,omitempty"`
}

// Verdict sets the health of a boot that has not ended.
type Verdict struct {
	Node     ident.Node `json:"node"`
	Boot     ident.Boot `json:"boot"`
	Health   Health     `json:"health"`
	DiskFull bool       `json:"disk_full,omitempty"`
}

// DeleteExchange deletes an exchange and the bindings from and to it.
type DeleteExchange struct {
	Vhost    string `json:"vhost"`
	Name     string `json:"name"`
	IfUnused bool   `json:"if_unused,omitempty"`
}

// DeclareQueue makes a queue. It is placed when the command applies, so that
// declares in flight count towards each other's balance.
type DeclareQueue struct {
	Definition
	Locator placement.Locator `json:"locator,omitempty"`
	Seed    uint64            `json:"seed,omitempty"`
	// Home, unless 0, is the node that a user has chosen as the owner.
	Home ident.Node `json:"home,omitempty"`
	// Avoid lists nodes that the proposer knows to be gone ahead of the verdict.
	Avoid []ident.Node `json:"avoid,omitempty"`
}

// Command returns the command that carries the declare.
func (d *DeclareQueue) Command() Command {
	if d.Partitions > 0 {
		return Command{Since: PartsProtocol, DeclareQueue: d}
	} else if d.IsStream() {
		return Command{Since: StreamProtocol, DeclareQueue: d}
	}
	return Command{DeclareQueue: d}
}

// DeleteQueue deletes a queue and its bindings.
type DeleteQueue struct {
	Queue ident.Queue `json:"queue"`
	// Epoch, unless 0, is the one whose owner has checked the delete's conditions.
	Epoch   ident.Epoch `json:"epoch,omitempty"`
	IfEmpty bool        `json:"if_empty,omitempty"`
	// Versions, unless nil, are those of a partitioned queue's parts at which their owners have checked the conditions.
	Versions []uint64 `json:"versions,omitempty"`
}

// Outcome is what became of a command.
type Outcome uint8

const (
	// Done means that the catalog is now as the command asked.
	Done Outcome = iota
	// Outdated means that the command rested on a state that has passed, and
	// changed nothing. Its proposer should look again.
	Outdated
	// InUse refuses a delete, or a name that a member has.
	InUse
	// NoRoom means that no node can hold a queue.
	NoRoom
	// NoMajority is given by the proposer, when no answer came in time. The command may still apply.
	NoMajority
	// OverLimit refuses a queue in a vhost that has as many as it may.
	OverLimit
	// Unspoken is given by the proposer, for a command that some member is too old to know.
	Unspoken
)

// ErrUnspoken words the outcome Unspoken.
var ErrUnspoken = errors.New("a member runs a Warren that is too old for this; upgrade or forget it")

// Apply applies an entry, and tells report the number and the outcome of each
// command that it had not applied before. An entry that is not a batch is an empty one.
func (c *Catalog) Apply(index Index, batch *Batch, report func(number uint64, outcome Outcome)) {
	c.index = index
	for i := range batch.Commands {
		number := batch.First + uint64(i)
		if batch.Boot != 0 {
			if !c.Lives(batch.Node, batch.Boot) || number != c.sequences[batch.Node]+1 {
				continue
			}
			c.sequences[batch.Node] = number
		}
		report(number, c.execute(batch.Node, &batch.Commands[i]))
	}
}

func (c *Catalog) execute(proposer ident.Node, command *Command) Outcome {
	switch {
	case command.Join != nil:
		return c.join(*command.Join)
	case command.Register != nil:
		return c.register(proposer, command.Register)
	case command.Verdict != nil:
		return c.judge(command.Verdict)
	case command.DeclareExchange != nil:
		return c.declareExchange(*command.DeclareExchange)
	case command.DeleteExchange != nil:
		return c.deleteExchange(command.DeleteExchange)
	case command.Bind != nil:
		return c.bind(*command.Bind)
	case command.Unbind != nil:
		return c.unbind(command.Unbind)
	case command.DeclareQueue != nil:
		return c.declareQueue(proposer, command.DeclareQueue)
	case command.DeleteQueue != nil:
		return c.deleteQueue(command.DeleteQueue)
	case command.Release != nil:
		c.release(*command.Release)
	case command.Reserve != nil:
		return c.reserve(proposer, command.Reserve)
	case command.Holding != nil:
		c.setHolding(proposer, command.Holding)
	case command.Leave:
		c.leave(proposer)
	case command.SetInSync != nil:
		return c.onVersion(command.SetInSync, c.setInSync)
	case command.Assign != nil:
		return c.onVersion(command.Assign, c.assign)
	case command.Appoint != nil:
		return c.onVersion(command.Appoint, c.appoint)
	case command.Advertise != nil:
		return c.advertise(proposer, *command.Advertise)
	case command.Attract != nil:
		return c.onVersion(command.Attract, c.attract)
	case command.Switched != nil:
		return c.noteSwitch(proposer, command.Switched)
	case command.Cleared != nil:
		return c.noteClear(command.Cleared)
	case command.Promote != nil:
		return c.onVersion(command.Promote, c.promote)
	case command.HandOver != nil:
		return c.inEpoch(command.HandOver, c.handOver)
	case command.Disown != nil:
		return c.inEpoch(command.Disown, c.disown)
	case command.Offer != nil:
		return c.offer(*command.Offer)
	case command.Open != nil:
		return c.inEpoch(command.Open, c.open)
	case command.SetGaps != nil:
		return c.setGaps(command.SetGaps)
	case command.AcceptLoss != 0:
		return c.acceptLoss(command.AcceptLoss)
	case command.Inherit != nil:
		return c.inherit(command.Inherit)
	case command.Consumed != nil:
		return c.inEpoch(command.Consumed, c.noteConsumer)
	case command.Withdraw != 0:
		return c.withdrawCopy(proposer, command.Withdraw)
	case command.Persist != nil:
		return c.onVersion(command.Persist, c.persist)
	case command.FinishMove != nil:
		return c.onVersion(command.FinishMove, c.finishMove)
	case command.Relax != nil:
		return c.onVersion(command.Relax, c.relax)
	default:
		defer c.endAllotments(command)
		return c.administer(command)
	}
	return Done
}

func (c *Catalog) administer(command *Command) Outcome {
	if command.If != nil {
		if outcome := c.checkPremise(command); outcome != Done {
			return outcome
		}
	}
	switch {
	case command.Drain != nil:
		return c.drain(command.Drain)
	case command.Forget != nil:
		return c.forget(command.Forget)
	case command.SetMoves != nil:
		return c.setMoves(command.SetMoves)
	case command.PutUser != nil:
		c.putUser(*command.PutUser)
	case command.DeleteUser != "":
		c.deleteUser(command.DeleteUser)
	case command.PutVhost != nil:
		c.putVhost(*command.PutVhost)
	case command.DeleteVhost != "":
		return c.deleteVhost(command.DeleteVhost)
	case command.SetLimit != nil:
		return c.setLimit(command.SetLimit)
	case command.Permit != nil:
		return c.changeAccess(command.Permit.Access, command.Permit.grant)
	case command.Revoke != nil:
		return c.changeAccess(*command.Revoke, command.Revoke.revoke)
	case command.PermitTopic != nil:
		return c.changeAccess(command.PermitTopic.Access, command.PermitTopic.grant)
	case command.RevokeTopics != nil:
		return c.changeAccess(command.RevokeTopics.Access, command.RevokeTopics.revoke)
	case command.PutPolicy != nil:
		return c.setPolicy(command.PutPolicy.PolicyName, command.PutPolicy, command.Gradual)
	case command.DeletePolicy != nil:
		return c.setPolicy(*command.DeletePolicy, nil, command.Gradual)
	case command.Rematch != nil:
		c.rematch(command.Rematch)
	case command.SetParameter != nil:
		c.setParameter(command.SetParameter)
	case command.Logout != nil:
		c.logOut(command.Logout)
	}
	return Done
}
