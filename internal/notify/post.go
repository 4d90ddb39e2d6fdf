package notify

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"cmpd/internal/format/jsonval"
)

// message is what a webhook sends. Its id and times are in the body, so that the signature covers them.
type message struct {
	ID string `json:"id"`
	Event
	URL        string    `json:"url,omitempty"`
	OccurredAt time.Time `json:"occurred_at"`
	SentAt     time.Time `json:"sent_at"`
}

// Sign gives the X-Hub-Signature-256 of a body.
func Sign(secret string, body []byte) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	return "sha256=" + hex.EncodeToString(mac.Sum(nil))
}

// Slack takes mentions and links from angle brackets. Those that copy its format also take a bare @name, which a
// zero-width space breaks, and Markdown's links. A backtick could end the block that the detail stands in.
var chatText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b", "](", "]\u200b(", "`", "'")

func slackMessage(event Event, link string) any {
	lines := []string{"*" + chatText.Replace(oneLine(event.Summary)) + "*"}
	if facts := event.facts(); facts != nil {
		lines = append(lines, chatText.Replace(strings.Join(facts, " · ")))
	}
	if event.Detail != "" {
		lines = append(lines, "```\n"+chatText.Replace(jsonval.Shorten(event.Detail, 1500))+"\n```")
	}
	if link != "" {
		lines = append(lines, "<"+link+">")
	}
	return struct {
		Text string `json:"text"`
	}{strings.Join(lines, "\n")}
}

func (n *Notifier) post(ctx context.Context, d Delivery, content any) error {
	body, err := jsonval.Marshal(content)
	if err != nil {
		return err
	}
	config, err := n.tlsConfig()
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, n.address(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "cmpd")
	if n.Type == webhookType {
		request.Header.Set("X-Cmpd-Delivery", d.ID)
		request.Header.Set("X-Cmpd-Event", d.Event.Type)
		request.Header.Set("X-Hub-Signature-256", Sign(n.secret(), body))
	}
	client := http.Client{
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, DisableKeepAlives: true,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		return errors.Unwrap(err) // the outer error quotes the URL
	}
	defer response.Body.Close()
	switch response.StatusCode / 100 {
	case 2:
		return nil
	case 3:
		return fmt.Errorf("the receiver answered %d, and redirects are not followed", response.StatusCode)
	}
	said, _ := io.ReadAll(io.LimitReader(response.Body, 16<<10))
	return errors.New(strings.TrimSuffix(fmt.Sprintf("the receiver answered %d: %s", response.StatusCode, said), ": "))
}
