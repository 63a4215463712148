/* Everything printed passes through here, so that text from a file cannot act on the terminal. */
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "cli/cli.h"

bool cli_write(void *stream, const char *text, size_t size)
{
    return fwrite(text, 1, size, stream) == size;
}

__attribute__((format(printf, 2, 0))) static void print_escaped(FILE *stream, const char *format,
                                                                va_list arguments)
{
    char *text;
    int length = vasprintf(&text, format, arguments);
    if (length < 0)
        return;
    bool ends_line = format[0] && format[strlen(format) - 1] == '\n';
    text[length - ends_line] = '\0';
    ckpt_write_escaped(text, cli_write, stream);
    if (ends_line)
        (void)fputc('\n', stream);
    free(text);
}

void cli_print(FILE *stream, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_escaped(stream, format, arguments);
    va_end(arguments);
}

void cli_complain(const char *format, ...)
{
    (void)fflush(stdout);
    (void)fputs("ckptcheck: ", stderr);
    va_list arguments;
    va_start(arguments, format);
    print_escaped(stderr, format, arguments);
    va_end(arguments);
    (void)fputc('\n', stderr);
}

void cli_print_path(const char *path, char end)
{
    if (isatty(STDOUT_FILENO))
        cli_print(stdout, "%s", path);
    else
        printf("%s", path);
    printf("%c", end);
}

bool cli_failed(ckpt_error error)
{
    if (error)
        cli_complain("%s", ckpt_error_text(error));
    return error != CKPT_OK;
}

void cli_print_label(const cli *command, const char *word, int width, ckpt_severity severity)
{
    static const char *const colours[] = {
        [CKPT_NOTE] = "32", [CKPT_WARNING] = "33", [CKPT_TROUBLE] = "35", [CKPT_ERROR] = "1;31"};
    int padding = width > (int)strlen(word) ? width - (int)strlen(word) : 1;
    if (command->colour)
        printf("\033[%sm%s\033[0m%*s", colours[severity], word, padding, "");
    else
        printf("%s%*s", word, padding, "");
}

double cli_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}
