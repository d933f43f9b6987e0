# The base definition of a stack's containers. crossberg writes a compose.yaml whose services extend these with the
# command, ports and mounts from the same launch description that a process uses. See docs/containers.md.
services:
  jvm:
    entrypoint:
      - sh
      - -c
      # The server writes directly to its log file, which a run reads; tail forwards it to `docker compose logs`.
      - |
        tail -n 0 -f "$$SERVER_LOG" &
        java "$$@" >>"$$SERVER_LOG" 2>&1
        status=$$?
        echo $$status >"$$SERVER_EXIT_FILE"
        exit $$status
      - sh
    # A shell as process 1 ignores SIGTERM, and the servers hold nothing that is not on disk.
    stop_signal: SIGKILL
    cap_drop: [ALL]
    security_opt: [no-new-privileges]

  jre8:
    extends: jvm
    image: ${CROSSBERG_JRE8_IMAGE:-eclipse-temurin:8-jre}

  jre17:
    extends: jvm
    image: ${CROSSBERG_JRE17_IMAGE:-eclipse-temurin:17-jre}

  jre25:
    extends: jvm
    image: ${CROSSBERG_JRE25_IMAGE:-eclipse-temurin:25-jre}
