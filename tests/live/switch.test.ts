// Run by `claude plugin test`, from a copy inside the installed plugin.
import { expect, mock, test as hostTest } from 'claude-code/testing'

// The host's own limit of five seconds is too short on a busy machine.
const test = (name, body) => hostTest(name, { timeoutMs: 60_000 }, body)

const BAND = {
  plugin: 'afkswitch',
  surface: 'terminal',
  component: 'AbovePrompt',
  props: { hasSurvey: false, isCollapsed: false, isWorking: false, maxRows: 10, bodyColumns: 100, scroll: { offset: 0, bodyRows: 9 }, view: {} },
}
const state = (status, context = null, more = {}) =>
  JSON.stringify({ version: 2, status, since: '2026-01-02T18:02:11+01:00', context, generation: 7, ...more })

// A session whose disk and afkswitch the test plays. A save takes a second.
async function session($, on, disk) {
  const world = { disk, saves: [], canSave: true, clock: mock.clock(on) }
  mock.env(on, { HOME: '/home/user' })
  on('session.start', (_, e) => ({ cwd: e.cwd }))
  on('session.id', () => ({ value: 'own' }))
  on('command.register', (_, e) => ({ value: { command: e.name } }))
  on('ui.render', { component: 'AbovePrompt', plugin: BAND.plugin }, ($, e) => h($.ui.resolve(e).Text, {}, 'drawn beneath'))
  on('ui.log', () => ({ value: undefined }))
  on('fs.read', (_, e) => (world.disk !== undefined && e.path === '/home/user/.afkswitch/state.json' ? { value: world.disk } : { deny: 'ENOENT' }))
  on('process.run', async (_, e) => {
    const verb = JSON.parse(e.init.stdin).command_name
    world.saves.push(verb)
    await world.clock.sleep(1000)
    if (world.canSave) world.disk = state(verb === 'afk' ? 'afk' : 'available')
    const [additionalContext, systemMessage] = world.canSave ? ['[AFKSwitch g8]', 'Saved.'] : ['afkswitch saved nothing', 'Not saved: disk full.']
    return { value: { exitCode: 0, stderr: '', stdout: JSON.stringify({ hookSpecificOutput: { additionalContext }, systemMessage }) } }
  })
  await $.session.start({ cwd: '/home/user/proj', surface: 'terminal', isInteractive: true })
  const ui = await $.ui.mount(BAND)
  return Object.assign(world, { press: () => ui.press({ key: 'switch' }), line: async () => (await ui.find({ type: 'Box' })).text })
}

test('an unknown state is neutral, never present', async ($, on) => {
  const world = await session($, on, undefined)
  const unknown = [undefined, '', '{"version": 2, "sta', 'null', state('away'), state('available', 'x'), state('afk', '\u001b[31m')]
  for (const disk of [...unknown, ...[{ version: 3 }, { generation: 0 }, { since: 'now' }, { extra: 1 }].map(more => state('available', null, more))]) {
    world.disk = disk
    await world.clock.advance(500)
    expect(await world.line(), disk).toContain('not set')
  }
  expect(world.saves).toEqual([])
})

test('the line follows the file, and a note stays on one line', async ($, on) => {
  const world = await session($, on, state('available'))
  expect(await world.line()).toContain('○ present')
  world.disk = '\ufeff' + state('afk', 'dinner\nthen bed', { version: 1, generation: undefined })
  await world.clock.advance(500)
  expect(await world.line()).toMatch(/● away.*dinner then bed/)
})

test('what another plugin draws in the same row stays, under the switch', async ($, on) => {
  const world = await session($, on, state('available'))
  expect(await world.line()).toMatch(/○ present.*drawn beneath/s)
})

test('a double press saves once', async ($, on) => {
  const world = await session($, on, state('available'))
  await world.press()
  await world.press()
  expect(await world.line()).toMatch(/○ present.*saving/)
  await world.clock.advance(2000)
  expect(world.saves).toEqual(['afk'])
  expect(await world.line()).toMatch(/● away.*Saved/)
})

test('a press means what was drawn', async ($, on) => {
  const world = await session($, on, state('available'))
  world.disk = state('afk')
  await world.press()
  await world.clock.advance(2000)
  expect(world.saves).toEqual(['afk'])
})

test('a failed save shows what is on disk and an error mark, and can be tried again', async ($, on) => {
  const world = await session($, on, state('available'))
  world.canSave = false
  await world.press()
  await world.clock.advance(60_000)
  expect(await world.line()).toMatch(/○ present.*✗ Not saved: disk full/)
  world.canSave = true
  await world.press()
  await world.clock.advance(2000)
  expect(await world.line()).toMatch(/● away.*Saved/)
})

test("a subagent's last step does not end the turn", async ($, on) => {
  on('turn.start', (_, e) => ({ turnId: e.turnId }))
  on('turn.complete', (_, e) => ({ text: e.answer }))
  const world = await session($, on, state('available'))
  await $.turn.start({ text: 'work', turnId: 'main' })
  await $.turn.complete({ turnId: 'sub', agentId: 'a1', answer: '', durationMs: 1, isAborted: false, reason: 'answer' })
  const ran = $.command.run({ command: 'afk', args: '', origin: { kind: 'composer' }, presentation: { isFullscreen: true, columns: 100 } })
  await world.clock.advance(2000)
  await ran
  expect(world.saves).toEqual(['afk'])
})
