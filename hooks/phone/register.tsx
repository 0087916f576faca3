// The phone module, a plugin of its own that is installed only with messaging. While the human is away it holds a
// standby for the watch, draws whether the phone is heard, and carries out the watch's orders.
import type { EngineInterface, Register } from 'claude-code'

import { followOrders, whileCalled, whileRunning } from './orders'
import { readPresence, stateFolder } from '../presence'
import { phoneLine, stopWatch, superviseStandby } from './standby'
import { turnEnded, turnStarted } from './turns'
import { wakeIfMissed } from './wake'

const POLL_MS = 500
const PLUGIN = 'afkswitch-phone'
const SWITCH_PLUGIN = 'afkswitch'
const LISTENING = 'phone: listening'
const STOP_LABEL = 'click here to stop listening'

let isAway = false

async function hasStateFile($: EngineInterface): Promise<boolean> {
  return (await $.fs.stat(`${await stateFolder($)}/state.json`).catch(() => undefined)) !== undefined
}

async function poll($: EngineInterface): Promise<void> {
  const wasAway = isAway
  // A damaged state does not say that the human is back, so it must not close the standby.
  const { kind } = await readPresence($)
  isAway = kind === 'away' || (kind === 'unknown' && wasAway && (await hasStateFile($)))
  if (isAway !== wasAway) $.ui.invalidate('ui.render')
  // A failure of one must not hold up the others, and the next poll tries again.
  await Promise.allSettled([superviseStandby($, isAway), ...(isAway ? [followOrders($), wakeIfMissed($)] : [])])
}

export const register: Register = on => {
  on('session.start', ($, e, next) => {
    // A headless run may end at any moment, and nobody could see or stop a watch in it.
    if (e.isInteractive) $.clock.every(POLL_MS, () => void poll($).catch(() => undefined))
    return next(e)
  }).catch((_, e, next) => next(e))

  on('turn.start', async ($, e, next) => {
    turnStarted({ id: e.turnId, startedAt: await $.clock.now() }, e.agentId)
    return next(e)
  })

  on('turn.complete', (_, e, next) => {
    turnEnded(e.turnId, e.agentId)
    return next(e)
  })

  // Calls are followed while the human is present too, since a dialog may be open when they leave.
  on('tool.call', (_, e, next) => whileCalled(e, () => next(e))).catch((_, e, next) => next(e))
  on('tool.run', (_, e, next) => whileRunning(e, () => next(e))).catch((_, e, next) => next(e))

  on('ui.render', { component: 'AbovePrompt' }, ($, e, next) => {
    const line = phoneLine()
    if (e.props.hasSurvey || !isAway || line === undefined) return next(e)
    const { Box, Button, Text } = $.ui.resolve(e)
    if (line !== LISTENING) return <Text color="error">{line}</Text>
    return (
      <Box gap={1}>
        <Text dimColor>{line} ·</Text>
        <Button key="stop" plain label={STOP_LABEL} onPress={() => void stopWatch($)}>
          <Text dimColor>{STOP_LABEL}</Text>
        </Button>
      </Box>
    )
  }).catch((_, e, next) => next(e))

  // The host stacks each plugin's row in the order in which it loaded them, and this one belongs under the switch.
  on('ui.render', { component: 'AbovePromptList' }, (_, e, next) => {
    const rows = e.props.rows.filter(row => row.plugin !== PLUGIN)
    const own = e.props.rows.filter(row => row.plugin === PLUGIN)
    rows.splice(rows.findIndex(row => row.plugin === SWITCH_PLUGIN) + 1, 0, ...own)
    return next({ ...e, props: { ...e.props, rows } })
  }).catch((_, e, next) => next(e))
}
