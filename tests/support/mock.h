/*
 * Mock services on loopback: the programs in tests/mocks. server.py describes their faults and
 * commands. A mock runs in the test's folder and ends with the test.
 */
#ifndef TESTS_SUPPORT_MOCK_H
#define TESTS_SUPPORT_MOCK_H

#include "support/support.h"

typedef struct {
    const char *url; /* "http://127.0.0.1:PORT" */
    FILE *commands, *answers;
} mock;

/*
 * Starts tests/mocks/NAME.py with settings such as "root=bucket page=2". It also clears the
 * environment of credentials and proxies, points every service and HOME at nothing, and makes
 * retries quick, so set variables afterwards. With "tls=1" it writes a certificate to
 * MOCK_CERTIFICATE, which nothing trusts yet.
 */
mock *mock_start(const char *name, const char *settings);
#define MOCK_CERTIFICATE "mock-certificate.pem"

/* What mock_start does to the environment, once in each test. */
void mock_isolate(void);

/* Calls the mock's method do_WORD with the other words, which are quoted as for a shell. */
const char *mock_ask(mock *server, const char *format, ...) CKPT_PRINTF(2, 3);

/* mock_fault(server, "match='^GET .*index' status=503 times=2") */
void mock_fault(mock *server, const char *fault);

/* Each request as "METHOD TARGET -> STATUS", followed by its headers as "  name: value". */
const char *mock_log(mock *server);

/* How many requests match a regular expression, which sees their lines in the log. */
uint64_t mock_count(mock *server, const char *pattern);

/* The bytes of all requests and replies, headers included. */
uint64_t mock_traffic(mock *server);

/* Forgets the log, the traffic and the faults. */
void mock_reset(mock *server);

#endif
