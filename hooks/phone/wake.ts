// Wakes an idle session whose unread flag Claude Code has missed.
//
// The host normally sees that file change and runs `afkswitch msg ring`. But another tool's FileChanged hook can replace
// the host's list of watched files, and a stop can end the turn that the wake went to. Then this runs the hook instead.
import type { EngineInterface } from 'claude-code'

import { sessionFile } from '../presence'
import { hasStartedTurnSince, MAIN, turns } from './turns'

// The installer puts the absolute path here.
const AFKSWITCH = 'afkswitch'
// The host's own wake takes under a second, and these are five.
const POLLS_TO_WAIT = 10
const WAKE_STATUS = 2

let missed = { changedAt: 0, polls: 0 }

export async function wakeIfMissed($: EngineInterface): Promise<void> {
  if (turns.has(MAIN)) return
  const file_path = await sessionFile($, 'rings')
  const flag = await $.fs.stat(file_path).catch(() => undefined)
  if (flag === undefined || flag.size === 0 || hasStartedTurnSince(flag.mtimeMs)) return
  missed = { changedAt: flag.mtimeMs, polls: missed.changedAt === flag.mtimeMs ? missed.polls + 1 : 1 }
  // Each change of the flag gets one wake at most.
  if (missed.polls !== POLLS_TO_WAIT) return
  const stdin = JSON.stringify({ hook_event_name: 'FileChanged', session_id: await $.session.id(), file_path })
  const { exitCode, stderr } = await $.process.run([AFKSWITCH, 'msg', 'ring', '--host', 'claude'], { stdin })
  if (exitCode === WAKE_STATUS) await $.prompt.submit({ text: `afkswitch: ${stderr.trim()}` })
}
