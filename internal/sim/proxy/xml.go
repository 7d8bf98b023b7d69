package proxy

import (
	"bytes"
	"crypto/rand"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/aws/smithy-go"
)

// An xmlWriter writes the members of an SDK output as the query protocols do.
// The embedded nil stands for the shapes that these services never return.
type xmlWriter struct {
	smithy.ShapeSerializer
	root *smithy.Schema
	open []string
	out  bytes.Buffer
}

func (w *xmlWriter) start(schema *smithy.Schema) {
	name := wireName(schema)
	w.open = append(w.open, name)
	fmt.Fprintf(&w.out, "<%s>", name)
}

// end does nothing for the root, whose element is the envelope's.
func (w *xmlWriter) end() {
	if last := len(w.open) - 1; last >= 0 {
		fmt.Fprintf(&w.out, "</%s>", w.open[last])
		w.open = w.open[:last]
	}
}

func (w *xmlWriter) scalar(schema *smithy.Schema, value any) {
	w.start(schema)
	w.out.WriteString(escape(fmt.Sprint(value)))
	w.end()
}

func (w *xmlWriter) WriteStruct(schema *smithy.Schema) {
	if w.root == nil {
		w.root = schema
		return
	}
	w.start(schema)
}

func (w *xmlWriter) CloseStruct()                             { w.end() }
func (w *xmlWriter) WriteList(s *smithy.Schema)               { w.start(s) }
func (w *xmlWriter) CloseList()                               { w.end() }
func (w *xmlWriter) WriteBool(s *smithy.Schema, v bool)       { w.scalar(s, v) }
func (w *xmlWriter) WriteInt32(s *smithy.Schema, v int32)     { w.scalar(s, v) }
func (w *xmlWriter) WriteInt64(s *smithy.Schema, v int64)     { w.scalar(s, v) }
func (w *xmlWriter) WriteFloat64(s *smithy.Schema, v float64) { w.scalar(s, v) }
func (w *xmlWriter) WriteString(s *smithy.Schema, v string)   { w.scalar(s, v) }
func (w *xmlWriter) WriteTime(s *smithy.Schema, v time.Time) {
	w.scalar(s, v.UTC().Format("2006-01-02T15:04:05.000Z"))
}

func escape(text string) string {
	var out bytes.Buffer
	_ = xml.EscapeText(&out, []byte(text)) // a bytes.Buffer takes every write
	return out.String()
}

func writeResult(w http.ResponseWriter, action string, output smithy.Serializable, ec2 bool) {
	var members xmlWriter
	output.Serialize(&members)
	envelope := "<%[1]sResponse><%[1]sResult>%[2]s</%[1]sResult><ResponseMetadata><RequestId>%[3]s</RequestId></ResponseMetadata></%[1]sResponse>"
	if ec2 {
		envelope = "<%[1]sResponse><requestId>%[3]s</requestId>%[2]s</%[1]sResponse>"
	}
	w.Header().Set("Content-Type", "text/xml")
	_, _ = fmt.Fprintf(w, envelope, action, &members.out, rand.Text())
}

func writeError(w http.ResponseWriter, err error, ec2 bool) {
	status, code, message := http.StatusInternalServerError, "InternalFailure", err.Error()
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		status, code, message = http.StatusBadRequest, refusal.ErrorCode(), refusal.ErrorMessage()
	}
	envelope := "<ErrorResponse><Error><Type>Sender</Type><Code>%s</Code><Message>%s</Message></Error><RequestId>%s</RequestId></ErrorResponse>"
	if ec2 {
		envelope = "<Response><Errors><Error><Code>%s</Code><Message>%s</Message></Error></Errors><RequestID>%s</RequestID></Response>"
	}
	w.Header().Set("Content-Type", "text/xml")
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, envelope, escape(code), escape(message), rand.Text())
}
