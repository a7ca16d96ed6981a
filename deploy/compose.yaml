# landbot with PostgreSQL. docs/deployment.md says what goes in ./etc and ./.env.
name: landbot

services:
  landbot:
    image: landbot
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    restart: unless-stopped
    depends_on:
      postgres:
        condition: service_healthy
    environment:
      LANDBOT_DATABASE_URL: postgres://landbot:${POSTGRES_PASSWORD:?put POSTGRES_PASSWORD in deploy/.env}@postgres/landbot
    ports:
      - 127.0.0.1:8080:8080
    volumes:
      - ./etc:/etc/landbot:ro
      - mirrors:/var/lib/landbot
      # Build logs are spooled here, and may be too large for memory.
      - spool:/tmp
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 60s

  postgres:
    image: docker.io/library/postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: landbot
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put POSTGRES_PASSWORD in deploy/.env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # By TCP, since the server that sets a new database up listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=landbot]
      interval: 5s
      retries: 20

volumes:
  database:
  mirrors:
  spool:
