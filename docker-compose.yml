# Put the three secrets into a file named .env first: docs/server.md shows how.
name: cmpd

services:
  cmpd:
    build: .
    depends_on:
      postgres:
        condition: service_healthy
    environment:
      CMPD_DATABASE_URL: postgres://cmpd:${POSTGRES_PASSWORD:?set it in .env}@postgres/cmpd
      CMPD_SECRET_KEY: ${CMPD_SECRET_KEY:?set it in .env}
      CMPD_BOOTSTRAP_TOKEN: ${CMPD_BOOTSTRAP_TOKEN:?set it in .env}
    networks: [default, agents]
    # With Docker's default profiles, templates are sandboxed by Landlock alone. docs/sandbox.md says what that leaves
    # open, and what these options trade for it.
    # security_opt: [seccomp=unconfined, apparmor=unconfined]
    ports:
      - 127.0.0.1:8080:8080
    volumes:
      - data:/var/lib/cmpd
    # Running orders get 20 s to finish, and then their engines up to 2 minutes to stop.
    stop_grace_period: 3m
    restart: unless-stopped

  # Put a pool's token into .env as CMPD_AGENT_TOKEN, and add --profile agent: docs/agents.md shows how.
  agent:
    build: .
    profiles: [agent]
    command: [agent, --url, "http://cmpd:8080", --allow-http]
    depends_on: [cmpd]
    environment:
      CMPD_AGENT_TOKEN: ${CMPD_AGENT_TOKEN:-}
    # The image's check asks a port, and an agent has none.
    healthcheck:
      disable: true
    # The database is not in this one.
    networks: [agents]
    volumes:
      - agent:/var/lib/cmpd
    stop_grace_period: 3m
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: cmpd
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, cmpd]
      interval: 2s
      retries: 30
    volumes:
      - database:/var/lib/postgresql/data
    restart: unless-stopped

networks:
  agents:

volumes:
  agent:
  data:
  database:
