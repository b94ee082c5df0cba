# The distributor's options, against BuildBox.
small_program
link main.o twice.o -o program
mv program expected
start_server
argument=--thinlto-distributor-arg
# expect SUMMARY OPTION...
expect() {
  link "$PWD/main.o" "$PWD/twice.o" -o program "${@:2}" 2> said.txt
  grep -- "$1" said.txt || { cat said.txt; false; }
  cmp program expected
}

expect '0 cached, 2 executed, 0 local' "${REMOTE[@]}"
# The same work from another folder is the same action.
mkdir moved
cp main.o twice.o expected moved
(cd moved && expect '2 cached, 0 executed, 0 local; 0 bytes' "${REMOTE[@]}")
expect '0 cached, 2 executed' "${REMOTE[@]}" $argument=--platform=OSFamily=linux

# A worker that lacks the program is no reason to fail.
expect '0 executed, 2 local' "${REMOTE[@]}" $argument=--worker-program=/absent $argument=--retries=0
same "$(grep -c warning said.txt)" 1

for name in server client stranger; do
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 -keyout $name.key -out $name.pem \
    -subj /CN=$name -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE 2> /dev/null
done
exec {ports}< <(exec python3 "$TESTS/distributed/tls_proxy.py" "${SERVER#unix:}" 2> proxy.log)
PROXY_ID=$!
read -r -u $ports port
secure=("${DISTRIBUTE[@]}" $argument={--server=127.0.0.1:$port,--retries=0,--tls-certificate=client.pem,--tls-key=client.key})
expect '2 cached' "${secure[@]}" $argument=--tls-ca=server.pem
expect '0 cached, 0 executed, 2 local' "${secure[@]}" $argument=--tls-ca=stranger.pem

printf 'x-key: fine\nhunter2\n' > headers
fails 'headers: line 2 is not a header' link main.o twice.o "${REMOTE[@]}" $argument=--header-file=headers
grep hunter2 error.txt && false

stop_server
expect '0 cached, 0 executed, 2 local' "${REMOTE[@]}" $argument=--retries=1
same "$(grep -c warning said.txt)" 1
