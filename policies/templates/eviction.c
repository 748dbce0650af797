/* CLOCK: keys leave in the order they came, but one that was used goes round again. Make it yours. */
#define EVICTLAB_EVICTION
#define EVICTLAB_MANIFEST                                                                                              \
    "name: PLUGIN_NAME\n"                                                                                              \
    "idea: FIFO order, but a used key goes round again\n"                                                              \
    "key-bytes: 16\n"                                                                                                  \
    "setting: chances int 1 1 255 How many rounds a key can earn\n"
#include "evictlab.h"

struct policy {
    evictlab_queue queue;
    evictlab_array earned; /* A uint8_t for each slot. */
    uint8_t chances;
};

static size_t policy_size(void) { return sizeof(policy); }

static void policy_start(policy *self, const EvictlabSetup *setup) { self->chances = (uint8_t)setup->settings[0]; }

static void policy_event(policy *self, const EvictlabEvent *key) {
    if (key->kind == EVICTLAB_INSERT) {
        EVICTLAB_AT(self, self->earned, uint8_t, key->slot) = 0; /* The slot's last owner may have left some. */
        evictlab_push(self, &self->queue, key->slot);
    } else if (key->kind == EVICTLAB_ACCESS || key->kind == EVICTLAB_UPDATE) {
        uint8_t *earned = &EVICTLAB_AT(self, self->earned, uint8_t, key->slot);
        *earned += *earned < self->chances;
    } else if (key->kind == EVICTLAB_REMOVE) {
        evictlab_remove(&self->queue, key->slot);
    }
}

static EvictlabSlot policy_victim(policy *self, uint64_t now) {
    (void)now;
    for (;;) {
        EvictlabSlot slot = evictlab_oldest(&self->queue);
        uint8_t *earned = &EVICTLAB_AT(self, self->earned, uint8_t, slot);
        if (*earned == 0) {
            return slot;
        }
        --*earned;
        evictlab_remove(&self->queue, slot);
        evictlab_push(self, &self->queue, slot);
    }
}
