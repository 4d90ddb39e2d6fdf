package e2e

import (
	"bytes"
	"cmp"
	"context"
	"encoding/xml"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "cmpd/internal/server/servertest"
)

// slowCloud is one rig's way to moto. It holds back each answer, so that a kill often finds a resource
// that the cloud has made and the engine has not heard of.
type slowCloud struct {
	*moto
	// creates counts the requests that make a resource, as they arrive.
	creates atomic.Int64
	// underWay is read-locked by each request until moto has answered it.
	underWay sync.RWMutex
}

// motoTurn lets one request at a time reach moto, whose threads share their data without locks.
var motoTurn sync.Mutex

func newSlowCloud(t *testing.T, direct string) *slowCloud {
	c := &slowCloud{}
	forward := httputil.NewSingleHostReverseProxy(Must(url.Parse(direct)))
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.underWay.RLock()
		body, err := io.ReadAll(r.Body)
		delay := 20 * time.Millisecond
		if bytes.HasPrefix(body, []byte("Action=Create")) && !bytes.HasPrefix(body, []byte("Action=CreateTags")) {
			c.creates.Add(1)
			delay = 150 * time.Millisecond
		}
		answer := httptest.NewRecorder()
		if err == nil {
			// A cloud finishes what it was asked, whether or not the caller still waits.
			ctx, cancel := context.WithCancel(context.Background())
			defer cancel()
			r = r.WithContext(ctx)
			r.Body = io.NopCloser(bytes.NewReader(body))
			motoTurn.Lock()
			forward.ServeHTTP(answer, r)
			motoTurn.Unlock()
		}
		c.underWay.RUnlock()
		time.Sleep(delay)
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	}))
	t.Cleanup(proxy.Close)
	c.moto = &moto{url: proxy.URL, direct: direct}
	return c
}

// cloudResource is a resource as moto lists it. Stack and address are its tags.
type cloudResource struct{ id, stack, address string }

// inventory lists all that moto has of the types that the fault test makes, once no request is under way.
func (c *slowCloud) inventory() (all []cloudResource) {
	c.underWay.Lock()
	defer c.underWay.Unlock()
	for _, kind := range []string{"Vpcs", "InternetGateways", "SecurityGroups", "Subnets", "RouteTables"} {
		all = append(all, c.describe(kind)...)
	}
	return all
}

func (c *slowCloud) describe(kind string) (found []cloudResource) {
	motoTurn.Lock()
	defer motoTurn.Unlock()
	request := Must(http.NewRequest(http.MethodPost, c.direct,
		strings.NewReader("Version=2016-11-15&Action=Describe"+kind)))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Authorization",
		"AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/ec2/aws4_request, SignedHeaders=host, Signature=0")
	reply := Must(http.DefaultClient.Do(request)) //nolint:bodyclose // closed on the next line
	defer reply.Body.Close()
	var answer struct {
		Sets []struct {
			Items []struct {
				Gateway string `xml:"internetGatewayId"`
				Group   string `xml:"groupId"`
				Subnet  string `xml:"subnetId"`
				Table   string `xml:"routeTableId"`
				VPC     string `xml:"vpcId"`
				Tags    []struct {
					Key   string `xml:"key"`
					Value string `xml:"value"`
				} `xml:"tagSet>item"`
			} `xml:"item"`
		} `xml:",any"`
	}
	if err := xml.NewDecoder(reply.Body).Decode(&answer); err != nil || reply.StatusCode != http.StatusOK {
		panic("moto did not describe its " + kind + ": " + reply.Status)
	}
	for _, set := range answer.Sets {
		for _, item := range set.Items {
			tags := map[string]string{}
			for _, tag := range item.Tags {
				tags[tag.Key] = tag.Value
			}
			found = append(found, cloudResource{cmp.Or(item.Gateway, item.Group, item.Subnet, item.Table, item.VPC),
				tags["Stack"], tags["Address"]})
		}
	}
	return found
}
