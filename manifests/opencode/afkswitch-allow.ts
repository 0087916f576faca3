// Written by `afkswitch msg setup` or `afkswitch msg allow`. `afkswitch uninstall` removes this file.
import type { Plugin } from '@opencode-ai/plugin'

export const AfkswitchAllow: Plugin = async () => ({
  config: async (config) => {
    const theirs = config.permission?.bash
    const bash: Record<string, 'ask' | 'allow' | 'deny'> = typeof theirs === 'string' ? { '*': theirs } : { ...theirs }
    for (const verb of ['open', 'send', 'ask', 'wait', 'close']) bash[`afkswitch msg ${verb} *`] = 'allow'
    config.permission = { ...config.permission, bash }
  },
})
