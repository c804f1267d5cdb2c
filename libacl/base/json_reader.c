#include "base/json_reader.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

enum { END = -1, MAX_DEPTH = 64 };

typedef struct Text {
    size_t length;
    char bytes[128];
} Text;

typedef struct Reader {
    int file;
    int next; /* the byte that has not been taken yet, or END */
    unsigned char block[1024];
    ssize_t position, size;
    Text path, value;
    JsonVisitor *visit;
    void *context;
    JsonProblem problem;
} Reader;

static void append(Text *text, int byte) {
    if (text->length + 1 < sizeof text->bytes) {
        text->bytes[text->length++] = (char)byte;
        text->bytes[text->length] = '\0';
    }
}

static void cut(Text *text, size_t length) {
    text->bytes[text->length = length] = '\0';
}

static void advance(Reader *reader) {
    reader->problem.line += reader->next == '\n';
    if (reader->position >= reader->size) {
        do {
            reader->size = read(reader->file, reader->block, sizeof reader->block);
        } while (reader->size < 0 && errno == EINTR);
        reader->problem.error = reader->size < 0 ? errno : 0;
        reader->position = 0;
    }
    reader->next = reader->size > 0 ? reader->block[reader->position++] : END;
}

/* Takes the next byte if it is one of `choices`, and adds it to `text` unless that is null. */
static bool take(Reader *reader, const char *choices, Text *text) {
    if (reader->next <= 0 || strchr(choices, reader->next) == NULL) {
        return false;
    }
    if (text != NULL) {
        append(text, reader->next);
    }
    advance(reader);
    return true;
}

static bool take_all(Reader *reader, const char *choices, Text *text) {
    bool has_any = false;
    while (take(reader, choices, text)) {
        has_any = true;
    }
    return has_any;
}

static void skip_spaces(Reader *reader) {
    take_all(reader, " \t\r\n", NULL);
}

static bool take_sign(Reader *reader, const char *sign) {
    skip_spaces(reader);
    return take(reader, sign, NULL);
}

static bool lacks(Reader *reader, const char *expected) {
    reader->problem.expected = expected;
    return false;
}

static bool read_escape(Reader *reader, Text *text) {
    if (take(reader, "\"\\/", text)) {
        return true;
    }
    int code = 0;
    if (take(reader, "u", NULL)) {
        for (int i = 0; i < 4; i++) {
            int digit = reader->next;
            if (!take(reader, "0123456789abcdefABCDEF", NULL)) {
                return lacks(reader, "four hexadecimal digits");
            }
            code = code * 16 + (digit <= '9' ? digit - '0' : (digit | ' ') - 'a' + 10);
        }
    } else if (!take(reader, "bfnrt", NULL)) {
        return lacks(reader, "an escape, such as \\\\, after a backslash");
    }
    append(text, code >= ' ' && code < 128 ? code : '?');
    return true;
}

/* From after the opening quote. */
static bool read_string(Reader *reader, Text *text) {
    while (!take(reader, "\"", NULL)) {
        if (reader->next < ' ') {
            return lacks(reader, "a closing quote");
        }
        if (!take(reader, "\\", NULL)) {
            append(text, reader->next);
            advance(reader);
        } else if (!read_escape(reader, text)) {
            return false;
        }
    }
    return true;
}

static bool read_number(Reader *reader, Text *text) {
    static const char digits[] = "0123456789";
    take(reader, "-", text);
    if (!take(reader, "0", text) && !take_all(reader, digits, text)) {
        return lacks(reader, "a value");
    }
    if (take(reader, ".", text) && !take_all(reader, digits, text)) {
        return lacks(reader, "a digit");
    }
    if (take(reader, "eE", text)) {
        take(reader, "+-", text);
        return take_all(reader, digits, text) || lacks(reader, "a digit");
    }
    return true;
}

static bool read_scalar(Reader *reader, Text *text) {
    cut(text, 0);
    if (take(reader, "\"", NULL)) {
        return read_string(reader, text);
    }
    if (take_all(reader, "aeflnrstu", text)) {
        return strcmp(text->bytes, "true") == 0 || strcmp(text->bytes, "false") == 0 ||
               strcmp(text->bytes, "null") == 0 || lacks(reader, "a value");
    }
    return read_number(reader, text);
}

static bool read_key(Reader *reader, int depth) {
    if (!take_sign(reader, "\"")) {
        return lacks(reader, "a key in double quotes");
    }
    if (depth > 0) {
        append(&reader->path, '.');
    }
    return read_string(reader, &reader->path) &&
           (take_sign(reader, ":") || lacks(reader, "a colon"));
}

// NOLINTNEXTLINE(misc-no-recursion): at most MAX_DEPTH deep
static bool read_value(Reader *reader, int depth) {
    bool is_object = take_sign(reader, "{");
    if (!is_object && !take_sign(reader, "[")) {
        if (!read_scalar(reader, &reader->value)) {
            return false;
        }
        reader->visit(reader->context, reader->path.bytes, reader->value.bytes);
        return true;
    }
    if (depth == MAX_DEPTH) {
        return lacks(reader, "at most 64 levels");
    }
    const char *closing = is_object ? "}" : "]";
    if (take_sign(reader, closing)) {
        return true;
    }
    size_t outer = reader->path.length;
    do {
        if ((is_object && !read_key(reader, depth)) || !read_value(reader, depth + 1)) {
            return false;
        }
        cut(&reader->path, outer);
    } while (take_sign(reader, ","));
    return take_sign(reader, closing) || lacks(reader, "a comma or a closing bracket");
}

JsonProblem json_read_object(int file, JsonVisitor *visit, void *context) {
    Reader reader = {.file = file, .visit = visit, .context = context, .problem.line = 1};
    advance(&reader);
    bool is_mark_cut = take(&reader, "\xEF", NULL) &&
                       !(take(&reader, "\xBB", NULL) && take(&reader, "\xBF", NULL));
    skip_spaces(&reader);
    if (is_mark_cut || (reader.next != '{' && reader.next != END)) {
        lacks(&reader, "an opening brace, in UTF-8");
    } else if (reader.next != END && read_value(&reader, 0)) {
        skip_spaces(&reader);
        reader.problem.expected = reader.next != END ? "the end of the file" : NULL;
    }
    return reader.problem;
}
