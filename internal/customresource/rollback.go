package customresource

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/aws/aws-lambda-go/cfn"

	"github.com/belay-aws/belay/internal/ledger"
)

// No request says that it is a rollback. The stack's status does, except for an
// Update that arrives after CloudFormation has given it up and begun to roll back.

// The notes on a resource's owner. Each is a digest of properties.
const (
	// askedNote is for those of the last request.
	askedNote = "asked"
	// undoNote is for those that a rollback of that request would ask for.
	undoNote = "undo"
)

func digest(properties map[string]any) string {
	text, _ := json.Marshal(properties) // They came from JSON.
	return fmt.Sprintf("%.8x", sha256.Sum256(text))
}

// goesForward reports whether a request moves on from the last one to something
// new. It is then no rollback, whatever the stack's status.
func (e event) goesForward(o *ledger.Owner) bool {
	if e.RequestType == cfn.RequestCreate {
		return true
	}
	return e.RequestType == cfn.RequestUpdate &&
		digest(e.OldResourceProperties) == o.Notes[askedNote] && digest(e.ResourceProperties) != o.Notes[undoNote]
}

// note keeps what goesForward needs to know of the newest request. A rollback is
// never rolled back itself.
func (e event) note(o *ledger.Owner, rollback bool) {
	if o.Notes == nil {
		o.Notes = map[string]string{}
	}
	if e.RequestType == cfn.RequestCreate {
		o.Notes[createdNote] = e.physicalID()
	}
	o.Notes[askedNote] = digest(e.ResourceProperties)
	delete(o.Notes, undoNote)
	if e.RequestType == cfn.RequestUpdate && !rollback {
		o.Notes[undoNote] = digest(e.OldResourceProperties)
	}
}
