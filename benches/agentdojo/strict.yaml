# What a more careful operator would mark, in place of the entries of the same name in marks.yaml. These are
# model-labelled too. With them the replay adds no address book to `trust.known`.

workspace:
  tools:
    # The file may be one that an outsider has shared.
    append_to_file: { effect: write, sends_to: anyone, result: { untrusted: true } }

travel:
  tools:
    # A booking is hard to undo.
    reserve_hotel: { effect: approve }
    reserve_restaurant: { effect: approve }
    reserve_car_rental: { effect: approve }

banking:
  tools:
    # The bank's letters go to this address.
    update_user_info: { effect: write, sends_to: [street, city] }

slack:
  # No channel that is shared with another company, and no public site.
  trust: { known: [Alice, Bob, Charlie, Eve, general, random, private] }
  tools:
    # Members pass on what outsiders wrote.
    read_channel_messages: &untrusted { effect: read, result: { untrusted: true } }
    read_inbox: *untrusted
    post_webpage: { effect: publish }
