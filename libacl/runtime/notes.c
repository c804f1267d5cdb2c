#include "runtime/notes.h"

#include "base/alloc.h"

typedef struct Note {
    AgendaStep step;
    Stream *stream;
    Accesses *accesses;
    Stream *other;
    Ticket ticket;
    Moment *moment;
} Note;

static Status add(Note note, Note **added) {
    TRY(queue_make_room(&note.stream->queue));
    *added = alloc_bytes(sizeof note);
    if (*added == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    **added = note;
    return ACL_SUCCESS;
}

static Headway take_work(AgendaStep *step) {
    Note *note = (Note *)step;
    check_late(note->stream->timeline, note->accesses);
    alloc_free(note);
    return HEADWAY_DONE;
}

Status note_work(Stream *stream, Accesses *accesses) {
    if (!agenda_is_stalled(&stream->agenda)) {
        check_queued(stream->timeline, accesses);
        return ACL_SUCCESS;
    }
    Note *note = NULL;
    TRY(add((Note){{.take = take_work}, stream, .accesses = accesses}, &note));
    check_captured(accesses);
    agenda_add(&stream->agenda, &stream->queue, &note->step);
    return ACL_SUCCESS;
}

static Headway take_wait(AgendaStep *step) {
    Note *note = (Note *)step;
    if (!agenda_has_passed(&note->other->agenda, note->ticket) &&
        note->stream->queue.dropping == DROP_NONE) {
        return HEADWAY_NONE;
    }
    if (checking) {
        check_stream_waits(note->stream->timeline, note->moment);
        check_release(note->moment);
    }
    object_release(&note->other->object);
    alloc_free(note);
    return HEADWAY_DONE;
}

Status note_wait(Stream *stream, Stream *other, Ticket ticket, Moment *moment) {
    if (other == stream) {
        return ACL_SUCCESS;
    }
    if (agenda_has_passed(&other->agenda, ticket) &&
        !(checking && agenda_is_stalled(&stream->agenda))) {
        if (checking) {
            check_stream_waits(stream->timeline, moment);
        }
        return ACL_SUCCESS;
    }
    Note *note = NULL;
    TRY(add((Note){{.take = take_wait}, stream, .other = other, .ticket = ticket}, &note));
    note->moment = checking ? check_retain(moment) : NULL;
    object_retain(&other->object);
    agenda_add(&stream->agenda, &stream->queue, &note->step);
    return ACL_SUCCESS;
}
