package awsapi

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
)

var ec2 = Service{Name: "ec2", Setting: "EC2", Version: "2016-11-15"}

func query(t *testing.T, handler http.HandlerFunc) (Element, error) {
	server := httptest.NewServer(handler)
	defer server.Close()
	route := NewRoute("eu-west-1", map[string]string{"AWS_ENDPOINT_URL": server.URL})
	return route.Query(t.Context(), Key("id", "secret", "token"), ec2, "DescribeAddresses", url.Values{"PublicIp.1": {"a"}})
}

func TestAQueryIsSignedAndItsAnswerRead(t *testing.T) {
	answer, err := query(t, func(w http.ResponseWriter, r *http.Request) {
		if got := r.FormValue("Action") + " " + r.FormValue("Version") + " " + r.FormValue("PublicIp.1"); got != "DescribeAddresses 2016-11-15 a" {
			t.Errorf("the form has %s", got)
		}
		if !strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/ec2/aws4_request") || r.Header.Get("X-Amz-Security-Token") != "token" {
			t.Errorf("the headers are %v", r.Header)
		}
		fmt.Fprint(w, "<Answer><set><item><id> one </id></item><item><id>two</id></item></set></Answer>")
	})
	if err != nil || len(answer.All("set/item")) != 2 || answer.At("set/item/id") != "one" || answer.At("set/none") != "" {
		t.Errorf("the answer is %+v, %v", answer, err)
	}
}

func TestARefusalHasItsCodeAndOnlyItsFirstLine(t *testing.T) {
	for body, want := range map[string]string{
		"<R><Error><Code>Denied</Code><Message>No.\nThe request had token</Message></Error></R>": "Denied: No.",
		"<R><Errors><Error><Code>Denied</Code><Message>No.</Message></Error></Errors></R>":       "Denied: No.",
		"a proxy's page": "403 Forbidden: ",
	} {
		_, err := query(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, http.StatusForbidden) })
		if code, message := Refusal(err); code+": "+message != want {
			t.Errorf("%s is read as %s: %s", body, code, message)
		}
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	_, err := query(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" {
			t.Error("the token went along")
			return
		}
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	})
	if code, _ := Refusal(err); code != "307 Temporary Redirect" {
		t.Errorf("the error is %v", err)
	}
}

func TestOnlyTheAccountChoosesTheHost(t *testing.T) {
	t.Setenv("AWS_ENDPOINT_URL", "http://own.example.com")
	for _, c := range []struct {
		region string
		env    map[string]string
		want   string
	}{
		{"eu-west-1", nil, "https://ec2.eu-west-1.amazonaws.com/"},
		{"cn-north-1", nil, "https://ec2.cn-north-1.amazonaws.com.cn/"},
		{"us-east-1", map[string]string{"AWS_USE_FIPS_ENDPOINT": "true"}, "https://ec2-fips.us-east-1.amazonaws.com/"},
		{"us-gov-west-1", map[string]string{"AWS_USE_FIPS_ENDPOINT": "true"}, "https://ec2.us-gov-west-1.amazonaws.com/"},
		{"eu-west-1", map[string]string{"AWS_ENDPOINT_URL": "http://all.example.com", "AWS_ENDPOINT_URL_EC2": "http://ec2.example.com"}, "http://ec2.example.com/"},
	} {
		// The request is made, and not sent.
		request, err := NewRoute(c.region, c.env).sign(t.Context(), Key("id", "secret", ""), ec2, call{method: http.MethodPost, path: "/"})
		if err != nil || request.URL.String() != c.want {
			t.Errorf("with %v, %s goes to %v, %v", c.env, c.region, request, err)
		}
	}
	if endpoint := NewRoute("eu-west-1", nil).Endpoint("STS"); endpoint != nil {
		t.Errorf("cmpd's own setting is used: %s", aws.ToString(endpoint))
	}
}
