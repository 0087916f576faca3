// The switch: one line above Claude Code's prompt, and /afk and /back that do not wait for a running turn.
// It only reads the state file. Every write goes through `afkswitch slash`.
import type { EngineInterface, Register } from 'claude-code'

import { oneLine, type Presence, readPresence, UNKNOWN } from './presence'

// The installer puts the absolute path here.
const AFKSWITCH = 'afkswitch'
const POLL_MS = 500
const CONFIRM_MS = 8000
const DESCRIPTIONS = { afk: 'Tell every session that you are away', back: 'Tell every session that you are back' }
const NOT_TOLD = 'This session could not be given its steps. Type the command again when it is idle.'

type Verb = 'afk' | 'back'
type Reply = { systemMessage?: string; hookSpecificOutput?: { additionalContext?: string } }

let presence: Presence = UNKNOWN
let isBusy = false
let isPending = false
// How the last save from this session went, until it is out of date.
let outcome: { isSaved: boolean; line: string } | undefined

async function refresh($: EngineInterface): Promise<void> {
  const found = await readPresence($)
  if (JSON.stringify(found) === JSON.stringify(presence)) return
  presence = found
  outcome = undefined
  $.ui.invalidate('ui.render')
}

// Sends `slash` what the host would send for the typed command, so flags and notes are parsed in one place.
async function slash($: EngineInterface, verb: Verb, args: string): Promise<Reply> {
  try {
    const session_id = await $.session.id()
    const stdin = JSON.stringify({ hook_event_name: 'UserPromptExpansion', command_name: verb, command_args: args, session_id })
    return JSON.parse((await $.process.run([AFKSWITCH, 'slash', '--host', 'claude'], { stdin })).stdout) as Reply
  } catch {
    return { systemMessage: 'Not saved: afkswitch did not answer. Run `afkswitch doctor`.' }
  }
}

async function save($: EngineInterface, verb: Verb, args: string): Promise<void> {
  isPending = true
  $.ui.invalidate('ui.render')
  const reply = await slash($, verb, args)
  const [notice = '', ...steps] = (reply.hookSpecificOutput?.additionalContext ?? '').split('\n\n')
  const lines = (reply.systemMessage ?? '').split('\n')
  const result = { isSaved: notice.startsWith('[AFKSwitch g'), line: oneLine(lines[0] ?? '') }
  await refresh($)
  isPending = false
  outcome = result
  $.ui.invalidate('ui.render')
  // The log is for the human alone, as the brief must be: it quotes other sessions.
  for (const line of lines) $.ui.log(line)
  if (!result.isSaved) return
  $.clock.after(CONFIRM_MS, () => {
    if (outcome === result) outcome = undefined
    $.ui.invalidate('ui.render')
  })
  // presence-hook brings the notice itself. Steps, such as starting the watch, join the running turn or start one.
  if (steps.length === 0) return
  // A prompt cannot be submitted from inside a command.
  $.clock.after(0, () => void $.prompt.submit({ text: steps.join('\n\n'), wait: false }).catch(() => $.ui.log(NOT_TOLD)))
}

function press($: EngineInterface, verb: Verb): void {
  // An older drawing may still hold the button.
  if (!isPending) save($, verb, '').catch(() => undefined)
}

async function command($: EngineInterface, verb: Verb, args: string): Promise<object> {
  if (isBusy) {
    await save($, verb, args)
  } else {
    // The plugin's own command gives the model its turn. It cannot be run from inside this one.
    $.clock.after(0, () => void $.command.run({ command: `afkswitch:${verb}`, args }).catch(() => save($, verb, args)))
  }
  return {}
}

export const register: Register = on => {
  on('session.start', async ($, e, next) => {
    // Without a terminal there is nothing to draw, and the plugin's commands do the whole job.
    if (e.isInteractive) {
      // Together and before anything else: once the host has loaded the plugin's own commands, it refuses their names.
      await Promise.allSettled(
        (['afk', 'back'] as const).map(name => $.command.register({ name, description: DESCRIPTIONS[name], argumentHint: '[note]', immediate: true })),
      )
      await refresh($)
      $.clock.every(POLL_MS, () => void refresh($))
    }
    return next(e)
  }).catch((_, e, next) => next(e))

  on('turn.start', ($, e, next) => {
    if (!e.agentId) isBusy = true
    // This turn may be that of an /afk or /back, which has just saved.
    void refresh($)
    return next(e)
  })

  on('turn.complete', (_, e, next) => {
    if (!e.agentId) isBusy = false
    return next(e)
  })

  on('command.run', { command: 'afk' }, ($, e) => command($, 'afk', e.args)).catch((_, e, next) => next(e))
  on('command.run', { command: 'back' }, ($, e) => command($, 'back', e.args)).catch((_, e, next) => next(e))

  on('ui.render', { component: 'AbovePrompt' }, async ($, e, next) => {
    if (e.props.hasSurvey) return next(e)
    const { Box, Button, Text } = $.ui.resolve(e)
    const isAway = presence.kind === 'away'
    const label = { away: '● away', present: '○ present', unknown: '◌ presence not set' }[presence.kind]
    const hint = presence.kind === 'away' ? [presence.note, 'click or /back to return'] : ['click or /afk to leave']
    const aside = isPending ? 'saving…' : (outcome?.line ?? hint.filter(Boolean).join(' · '))
    const hasFailed = !isPending && outcome?.isSaved === false
    return (
      <Box flexDirection="column">
        <Box gap={1}>
          <Box flexShrink={0}>
            <Button key="switch" plain label={label} onPress={() => press($, isAway ? 'back' : 'afk')}>
              <Text color={isAway ? 'warning' : undefined} dimColor={!isAway}>{label}</Text>
            </Button>
          </Box>
          <Text color={hasFailed ? 'error' : undefined} dimColor={!hasFailed} wrap="truncate-end">
            {hasFailed ? `✗ ${aside}` : `· ${aside}`}
          </Text>
        </Box>
        {await next(e)}
      </Box>
    )
  }).catch((_, e, next) => next(e))
}
