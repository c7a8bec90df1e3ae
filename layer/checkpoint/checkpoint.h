/* Checkpoints of launches: their arguments, and their memory before and after. */
#pragma once

void checkpoint_register_hooks(void);
