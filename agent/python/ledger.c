#include "agent/python/ledger.h"

#include <unistd.h>

#include "agent/core/repeats.h"

enum { TICKET_BYTES = 3, NO_TICKET = 0, TOLD = 1, FIRST_TICKET = 2, TICKET_END = 1 << 8 * TICKET_BYTES };
enum { CALL_COUNT = 256, HELD_COUNT = 16, SITE_COUNT = 64, BETS_PER_SITE = 2 };

/* A capture that waits for its exception, which is known by its ticket or by where it will be raised. */
struct held {
    struct capture *capture;
    const void *frame;
    uint32_t ticket;
    int line, thread, process;
};

struct site {
    uint64_t key, last_signature;
    unsigned bets;
    bool shown;
};

static struct lock lock;
static ssize_t ticket_offset;
static uint32_t last_ticket = FIRST_TICKET;
static struct {
    uint32_t ticket;
    struct remembered_call call;
} calls[CALL_COUNT];
static struct held held[HELD_COUNT];
static _Atomic unsigned held_total;
static struct site sites[SITE_COUNT];

void ledger_start(void)
{
    /* BaseException ends with this one byte, and the rest of its word is zeroed and never used. */
    PyObject *last_member = class_attribute(*PyExc_BaseException, "__suppress_context__");
    if (is_instance(last_member, PyMemberDescr_Type) && member_offset(last_member) % sizeof(void *) == 0)
        ticket_offset = member_offset(last_member) + 1;
}

static uint32_t ticket_of(const PyObject *exception)
{
    uint32_t ticket = NO_TICKET;
    if (ticket_offset)
        memcpy(&ticket, (const char *)exception + ticket_offset, TICKET_BYTES);
    return ticket;
}

static void give_ticket(PyObject *exception, uint32_t ticket)
{
    if (ticket_offset)
        memcpy((char *)exception + ticket_offset, &ticket, TICKET_BYTES);
}

static uint32_t next_ticket(void)
{
    last_ticket = last_ticket + 1 < TICKET_END ? last_ticket + 1 : FIRST_TICKET;
    return last_ticket;
}

bool ledger_has_ticket(PyObject *exception)
{
    return ticket_of(exception) != NO_TICKET;
}

bool ledger_is_told(PyObject *exception)
{
    return ticket_of(exception) == TOLD;
}

void ledger_mark_told(PyObject *exception)
{
    give_ticket(exception, TOLD);
}

/* A forked child shares its parent's captures, and must leave them alone. */
static struct capture *vacate(struct held *slot)
{
    struct capture *capture = slot->capture && slot->process == getpid() ? slot->capture : NULL;
    *slot = (struct held){0};
    return capture;
}

static void discard(struct capture *capture)
{
    if (capture)
        capture_destroy(capture);
}

static void hold(struct held entry)
{
    struct held *slot = &held[held_total++ % HELD_COUNT];
    discard(vacate(slot));
    *slot = entry;
    slot->process = getpid();
}

void ledger_remember(PyObject *exception, const struct remembered_call *call, struct capture *capture)
{
    discard(ledger_take(exception));
    if (!lock_acquire(&lock)) {
        discard(capture);
        return;
    }
    uint32_t ticket = next_ticket();
    give_ticket(exception, ticket);
    calls[ticket % CALL_COUNT].ticket = ticket;
    calls[ticket % CALL_COUNT].call = *call;
    if (capture)
        hold((struct held){.capture = capture, .ticket = ticket});
    lock_release(&lock);
}

bool ledger_recall(PyObject *exception, struct remembered_call *call)
{
    uint32_t ticket = ticket_of(exception);
    if (ticket < FIRST_TICKET || !lock_acquire(&lock))
        return false;
    bool known = calls[ticket % CALL_COUNT].ticket == ticket;
    if (known)
        *call = calls[ticket % CALL_COUNT].call;
    lock_release(&lock);
    return known;
}

void ledger_expect(const struct frame *frame, struct capture *capture)
{
    if (!lock_acquire(&lock)) {
        discard(capture);
        return;
    }
    /* A frame at the same address has ended, or has gone on from its earlier failure. */
    for (struct held *slot = held; slot < held + HELD_COUNT; slot++)
        if (slot->frame == frame->object)
            discard(vacate(slot));
    hold((struct held){capture, .frame = frame->object, .line = frame->line, .thread = current_thread()});
    lock_release(&lock);
}

void ledger_match(PyObject *exception)
{
    int line = 0;
    PyObject *frame = held_total && !ticket_of(exception) ? raising_frame(exception, &line) : NULL;
    if (!frame || !lock_acquire(&lock))
        return;
    for (struct held *slot = held; slot < held + HELD_COUNT; slot++) {
        if (slot->frame == frame && slot->line == line) {
            slot->frame = NULL;
            slot->ticket = slot->capture ? next_ticket() : TOLD;
            give_ticket(exception, slot->ticket);
        }
    }
    lock_release(&lock);
}

struct capture *ledger_take(PyObject *exception)
{
    uint32_t ticket = ticket_of(exception);
    if (ticket < FIRST_TICKET || !lock_acquire(&lock))
        return NULL;
    struct capture *capture = NULL;
    for (struct held *slot = held; slot < held + HELD_COUNT; slot++)
        if (slot->ticket == ticket)
            capture = vacate(slot);
    lock_release(&lock);
    return capture;
}

struct capture *ledger_take_expected(void)
{
    if (!lock_acquire(&lock))
        return NULL;
    struct capture *capture = NULL;
    for (unsigned age = 1; age <= HELD_COUNT; age++) {
        struct held *slot = &held[(held_total - age) % HELD_COUNT];
        if (slot->frame && slot->thread == current_thread()) {
            capture = vacate(slot);
            break;
        }
    }
    lock_release(&lock);
    return capture;
}

bool ledger_worth_a_bet(uint64_t key, uint64_t signature)
{
    if (!lock_acquire(&lock))
        return false;
    struct site *site = &sites[key % SITE_COUNT];
    if (site->key != key)
        *site = (struct site){.key = key};
    bool worth = site->shown ? signature != site->last_signature : site->bets < BETS_PER_SITE;
    worth = worth && (site->shown || quiet_budget_allows());
    site->bets += worth;
    site->shown = false;
    site->last_signature = signature;
    lock_release(&lock);
    return worth;
}

void ledger_site_shown(uint64_t key)
{
    if (!lock_acquire(&lock))
        return;
    if (sites[key % SITE_COUNT].key == key)
        sites[key % SITE_COUNT].shown = true;
    lock_release(&lock);
}
