# Keeps row changes and decisions in PostgreSQL, not in the model's folder. Use it on top of compose.yaml.
x-database: &database
  LIKEWISE_DATABASE_URL: postgresql://likewise@postgres/likewise
  PGPASSWORD: &password ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD to a password for the database}

services:
  train:
    environment: *database
    network_mode: !reset null
    networks: [database]
    depends_on:
      postgres: {condition: service_healthy}

  serve:
    environment: *database
    networks: [default, database]
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:17
    user: postgres
    read_only: true
    tmpfs: ["/tmp:mode=1777", "/var/run/postgresql:mode=1777"]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    environment:
      POSTGRES_USER: likewise
      POSTGRES_PASSWORD: *password
    networks: [database]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck: # over TCP, since the first start runs a temporary server on the socket alone
      test: [CMD, pg_isready, --host=127.0.0.1, --username=likewise]
      interval: 2s
      retries: 30
    restart: unless-stopped

networks:
  database: {internal: true}

volumes:
  postgres:
