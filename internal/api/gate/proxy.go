package gate

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// parseAddress takes an address with or without a port.
func parseAddress(text string) (netip.Addr, bool) {
	text = strings.TrimSpace(text)
	address, err := netip.ParseAddr(text)
	if err != nil {
		withPort, _ := netip.ParseAddrPort(text)
		address = withPort.Addr()
	}
	return address.Unmap().WithZone(""), address.IsValid()
}

func (g *Gate) trusts(address netip.Addr) bool {
	return slices.ContainsFunc(g.settings.TrustedProxies, func(proxies netip.Prefix) bool {
		return proxies.Contains(address)
	})
}

// Source gives the nearest address that is no trusted proxy. What stands further left is the client's own word.
func (g *Gate) Source(request *http.Request) string {
	address, _ := parseAddress(request.RemoteAddr)
	for _, hop := range slices.Backward(
		strings.Split(strings.Join(request.Header.Values("X-Forwarded-For"), ","), ",")) {
		before, ok := parseAddress(hop)
		if !ok || !g.trusts(address) {
			break
		}
		address = before
	}
	return address.String()
}

// isSecure reports whether the client speaks HTTPS, to us or to a proxy.
func (g *Gate) isSecure(request *http.Request) bool {
	peer, _ := parseAddress(request.RemoteAddr)
	scheme, _, _ := strings.Cut(request.Header.Get("X-Forwarded-Proto"), ",")
	return request.TLS != nil || g.trusts(peer) && strings.EqualFold(strings.TrimSpace(scheme), "https") ||
		g.settings.PublicURL == "https://"+request.Host
}

// BaseURL gives the server's outside address: the public URL, or else what the request was sent to.
func (g *Gate) BaseURL(request *http.Request) string {
	switch {
	case g.settings.PublicURL != "":
		return g.settings.PublicURL
	case g.isSecure(request):
		return "https://" + request.Host
	}
	return "http://" + request.Host
}
