# What a host with no hooks lists for the person.
briefing: "What earlier sessions established in this project: rules, next steps and facts."
empty: Memory holds nothing about this project yet.
prompts:
  save: Save this session, with priorities and skills
  preview: Show what a save would record, and write nothing
  capture: Record what this work established
